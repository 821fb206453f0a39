hlx_pass_library(hlx-weights hlx-ir hlx-models)
