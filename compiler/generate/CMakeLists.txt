hlx_library(hlx-generate hlx-graph)
