add_executable(print-tokens PrintTokens.cpp)
set_target_properties(print-tokens PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
target_link_libraries(print-tokens PRIVATE hlx-data)
