add_subdirectory(support)
hlx_unit_test(models-test hlx-test-models hlx-huggingface hlx-training)
target_compile_definitions(models-test PRIVATE HLX_FAMILIES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/families/")
