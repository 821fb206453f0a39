add_compile_options(-O2)
hlx_add_subdirectories()
