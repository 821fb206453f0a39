hlx_library(hlx-driver hlx-training hlx-recompute hlx-plan hlx-backend)
target_compile_definitions(hlx-driver PUBLIC HLX_VERSION="${PROJECT_VERSION}")
