hlx_pass_library(hlx-transforms hlx-ir)
