hlx_library(hlx-graph hlx-dialect hlx-schema)
