set(generated ${PROJECT_BINARY_DIR}/generated/dialects/hlx)
file(MAKE_DIRECTORY ${generated})
file(GLOB definitions CONFIGURE_DEPENDS *.td)

function(hlx_tablegen output action)
  add_custom_command(
    OUTPUT ${generated}/${output}
    COMMAND mlir-tblgen ${action} Ops.td -I ${PROJECT_SOURCE_DIR} -I "$<JOIN:${MLIR_INCLUDE_DIRS},;-I;>"
            -o ${generated}/${output} --write-if-changed
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${definitions}
    COMMAND_EXPAND_LISTS)
  set(outputs ${outputs} ${generated}/${output} PARENT_SCOPE)
endfunction()

hlx_tablegen(Dialect.h.inc -gen-dialect-decls)
hlx_tablegen(Dialect.cpp.inc -gen-dialect-defs)
hlx_tablegen(Enums.h.inc -gen-enum-decls)
hlx_tablegen(Enums.cpp.inc -gen-enum-defs)
hlx_tablegen(Ops.h.inc -gen-op-decls)
hlx_tablegen(Ops.cpp.inc -gen-op-defs)
hlx_tablegen(Dialect.md -gen-dialect-doc)
add_custom_target(hlx-dialect-headers DEPENDS ${outputs})
add_dependencies(hlx-generated hlx-dialect-headers)

hlx_library(hlx-dialect hlx-mlir)
add_dependencies(hlx-dialect hlx-dialect-headers)
