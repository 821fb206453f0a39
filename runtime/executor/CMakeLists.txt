hlx_library(hlx-executor hlx-plan hlx-device)
