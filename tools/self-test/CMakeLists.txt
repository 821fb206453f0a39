if(NOT HLX_BUILD_COMPILER)
  return()
endif()

add_executable(write-self-test Main.cpp)
set_target_properties(write-self-test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(write-self-test PRIVATE hlx-driver)

# The executor looks for them at this path from its program, in the build folder as in an installation.
set(plans ${PROJECT_BINARY_DIR}/lib/hlx/self-test.hlx ${PROJECT_BINARY_DIR}/lib/hlx/self-test-int8.hlx)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hlx)
add_custom_command(OUTPUT ${plans} COMMAND write-self-test ${plans} DEPENDS write-self-test)
add_custom_target(hlx-self-test ALL DEPENDS ${plans})
install(FILES ${plans} DESTINATION lib/hlx COMPONENT runtime)
