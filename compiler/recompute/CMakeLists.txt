hlx_pass_library(hlx-recompute)
