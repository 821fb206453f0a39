find_library(HLX_SHADERC shaderc REQUIRED)
find_library(HLX_SPIRV_TOOLS SPIRV-Tools REQUIRED)

file(GLOB skeletons CONFIGURE_DEPENDS codegen/skeletons/*.glsl)
set(embedded ${PROJECT_BINARY_DIR}/generated/compiler/backend/codegen/Skeletons.inc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/codegen/skeletons -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/tools/cmake/EmbedText.cmake
  DEPENDS ${skeletons})
add_custom_target(hlx-skeletons DEPENDS ${embedded})
add_dependencies(hlx-generated hlx-skeletons)

hlx_library(hlx-backend hlx-transforms hlx-weights)
target_link_libraries(hlx-backend PRIVATE ${HLX_SHADERC} ${HLX_SPIRV_TOOLS})
add_dependencies(hlx-backend hlx-skeletons)
# A change to a skeleton then compiles only this small file.
set_source_files_properties(codegen/Skeletons.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
hlx_declare_passes(hlx-backend Backend)
