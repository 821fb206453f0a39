hlx_unit_test(tokenizer-test hlx-tokenizer)
add_subdirectory(print)
