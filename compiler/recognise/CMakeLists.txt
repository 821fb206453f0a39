hlx_pass_library(hlx-recognise hlx-simplify hlx-interpreter hlx-transformer)
