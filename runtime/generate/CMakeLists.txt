hlx_library(hlx-generate hlx-executor hlx-text)
