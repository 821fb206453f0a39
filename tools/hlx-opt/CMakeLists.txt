if(NOT HLX_BUILD_COMPILER)
  return()
endif()

add_executable(hlx-opt Main.cpp ShortOptions.cpp)
target_link_libraries(hlx-opt PRIVATE hlx-driver hlx-mlir-opt)
