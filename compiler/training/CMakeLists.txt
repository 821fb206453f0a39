hlx_library(hlx-training hlx-transforms hlx-weights)
hlx_declare_passes(hlx-training Training)

hlx_tablegen(hlx-gradient-headers autodiff/GradientInterface.td
             GradientInterface.h.inc -gen-op-interface-decls GradientInterface.cpp.inc -gen-op-interface-defs)
add_dependencies(hlx-training hlx-gradient-headers)
