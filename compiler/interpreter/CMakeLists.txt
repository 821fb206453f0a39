hlx_library(hlx-interpreter hlx-dialect)
target_compile_options(hlx-interpreter PRIVATE -O2)
