if(NOT HLX_BUILD_COMPILER)
  return()
endif()

find_package(CLI11 REQUIRED CONFIG)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(hlxc ${sources})
hlx_unity_build(hlxc)
target_link_libraries(hlxc PRIVATE hlx-driver CLI11::CLI11)
