find_program(HLX_LIT lit REQUIRED)
add_test(NAME lit COMMAND ${HLX_LIT} --succinct --verbose --workers 2 --param build=${PROJECT_BINARY_DIR}
                          ${CMAKE_CURRENT_SOURCE_DIR})
