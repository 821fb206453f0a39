hlx_library(hlx-models hlx-ir)
