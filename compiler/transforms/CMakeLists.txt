hlx_library(hlx-transforms hlx-ir)
hlx_declare_passes(hlx-transforms Transforms)
