hlx_unit_test(tokenizer-test hlx-text)
add_subdirectory(print)
