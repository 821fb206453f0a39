# -O1 builds MLIR code much faster than -O2, and compiling a model is not bound by it.
add_compile_options(-O1)
hlx_add_subdirectories()
