hlx_library(hlx-train hlx-data hlx-process-group)
