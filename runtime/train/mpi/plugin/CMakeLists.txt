set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(WARNING "MPI was not found, so the plug-in for data-parallel training is not built")
  return()
endif()

add_library(hlx-mpi MODULE Plugin.cpp)
target_link_libraries(hlx-mpi PRIVATE MPI::MPI_CXX)
