hlx_library(hlx-bench hlx-executor)
