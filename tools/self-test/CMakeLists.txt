if(NOT HLX_BUILD_COMPILER)
  return()
endif()

add_executable(write-self-test Main.cpp)
set_target_properties(write-self-test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(write-self-test PRIVATE hlx-driver)

# The executor looks for it at this path from its program, in the build folder as in an installation.
set(plan ${PROJECT_BINARY_DIR}/lib/hlx/self-test.hlx)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hlx)
add_custom_command(OUTPUT ${plan} COMMAND write-self-test ${plan} DEPENDS write-self-test)
add_custom_target(hlx-self-test ALL DEPENDS ${plan})
install(FILES ${plan} DESTINATION lib/hlx COMPONENT runtime)
