hlx_library(hlx-schedule hlx-schema hlx-support)
