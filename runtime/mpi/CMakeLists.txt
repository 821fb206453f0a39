hlx_library(hlx-process-group hlx-support)
add_subdirectory(plugin)
