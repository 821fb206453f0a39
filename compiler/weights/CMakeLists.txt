hlx_library(hlx-weights hlx-ir hlx-plan)
hlx_declare_passes(hlx-weights Weights)
