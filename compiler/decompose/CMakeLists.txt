hlx_pass_library(hlx-decompose)
