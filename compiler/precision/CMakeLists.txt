hlx_pass_library(hlx-precision hlx-target)
