hlx_pass_library(hlx-training hlx-autodiff hlx-simplify hlx-support)
