hlx_tablegen(hlx-dialect-headers Ops.td
             Dialect.h.inc -gen-dialect-decls Dialect.cpp.inc -gen-dialect-defs Dialect.md -gen-dialect-doc
             Enums.h.inc -gen-enum-decls Enums.cpp.inc -gen-enum-defs
             Ops.h.inc -gen-op-decls Ops.cpp.inc -gen-op-defs)
hlx_tablegen(hlx-interface-headers Interfaces.td
             Interfaces.h.inc -gen-op-interface-decls Interfaces.cpp.inc -gen-op-interface-defs)
hlx_tablegen(hlx-config-headers KernelConfig.td
             KernelConfigDialect.h.inc -gen-dialect-decls KernelConfigDialect.cpp.inc -gen-dialect-defs
             KernelConfigEnums.h.inc -gen-enum-decls KernelConfigEnums.cpp.inc -gen-enum-defs
             KernelConfig.h.inc -gen-attrdef-decls KernelConfig.cpp.inc -gen-attrdef-defs)

hlx_library(hlx-dialect hlx-mlir hlx-tensor)
add_dependencies(hlx-dialect hlx-dialect-headers hlx-interface-headers hlx-config-headers)
