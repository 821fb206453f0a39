if(NOT HLX_BUILD_COMPILER)
  return()
endif()

add_executable(hlx-opt Main.cpp)
# Nothing refers to a RegisteredPass, so the linker must be told to keep them.
get_property(passes GLOBAL PROPERTY HLX_PASS_LIBRARIES)
foreach(library IN LISTS passes)
  target_link_libraries(hlx-opt PRIVATE ${library})
  set_property(TARGET hlx-opt PROPERTY LINK_LIBRARY_OVERRIDE_${library} WHOLE_ARCHIVE)
endforeach()
target_link_libraries(hlx-opt PRIVATE hlx-ir hlx-mlir-opt)
target_compile_definitions(hlx-opt PRIVATE HLX_VERSION="${PROJECT_VERSION}")
