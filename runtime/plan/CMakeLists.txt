find_package(flatbuffers REQUIRED CONFIG)

set(generated ${PROJECT_BINARY_DIR}/generated/runtime/plan)
set(schemas ${CMAKE_CURRENT_SOURCE_DIR}/ElementType.fbs ${CMAKE_CURRENT_SOURCE_DIR}/Plan.fbs)
add_custom_command(
  OUTPUT ${generated}/ElementType_generated.h ${generated}/Plan_generated.h
  COMMAND flatbuffers::flatc --cpp --cpp-std c++17 --scoped-enums --gen-object-api -o ${generated} ${schemas}
  DEPENDS ${schemas})
add_custom_target(hlx-schema-headers DEPENDS ${generated}/ElementType_generated.h ${generated}/Plan_generated.h)
add_dependencies(hlx-generated hlx-schema-headers)

add_library(hlx-schema INTERFACE)
add_dependencies(hlx-schema hlx-schema-headers)
target_include_directories(hlx-schema SYSTEM INTERFACE
                           $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)

hlx_library(hlx-plan hlx-tensor)
