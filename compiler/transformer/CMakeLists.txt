hlx_library(hlx-transformer hlx-generate)
