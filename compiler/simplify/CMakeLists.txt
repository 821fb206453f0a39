hlx_pass_library(hlx-simplify hlx-decompose hlx-interpreter)
