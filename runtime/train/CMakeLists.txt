hlx_library(hlx-train hlx-data hlx-executor hlx-process-group)
