hlx_library(hlx-autodiff hlx-decompose)
