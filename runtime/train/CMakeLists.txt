hlx_library(hlx-train hlx-data hlx-executor)
add_subdirectory(mpi/plugin)
