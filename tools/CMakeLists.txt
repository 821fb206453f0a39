add_compile_options(-O1)
hlx_add_subdirectories()
