hlx_pass_library(hlx-training hlx-transforms hlx-weights)
