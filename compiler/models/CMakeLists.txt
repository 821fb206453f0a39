hlx_library(hlx-models hlx-ir)
hlx_declare_passes(hlx-models Models)
