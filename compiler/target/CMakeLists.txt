hlx_library(hlx-target hlx-graph hlx-support)
