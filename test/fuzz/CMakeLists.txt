# libFuzzer programs, built only on request by test/fuzz/run. The folders under test are compiled again, by Clang with
# sanitizers; the rest comes from the ordinary build.
function(hlx_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;LIBRARIES")
  list(TRANSFORM arg_FOLDERS REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_FOLDERS})
  add_library(fuzz-${name}-objects OBJECT EXCLUDE_FROM_ALL ${sources})
  set_target_properties(fuzz-${name}-objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(fuzz-${name}-objects PUBLIC ${arg_LIBRARIES})
  foreach(library IN LISTS arg_LIBRARIES)
    target_include_directories(fuzz-${name}-objects SYSTEM PRIVATE $<TARGET_PROPERTY:${library},INCLUDE_DIRECTORIES>)
    target_compile_definitions(fuzz-${name}-objects PRIVATE $<TARGET_PROPERTY:${library},COMPILE_DEFINITIONS>)
  endforeach()

  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}Fuzzer.cpp)
  target_link_libraries(fuzz-${name} PRIVATE fuzz-${name}-objects)
  set(clang ${CMAKE_CURRENT_SOURCE_DIR}/sanitizing-compiler)
  set_target_properties(fuzz-${name} fuzz-${name}-objects PROPERTIES CXX_COMPILER_LAUNCHER ${clang}
                        CXX_LINKER_LAUNCHER ${clang} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

hlx_fuzzer(Plan FOLDERS runtime/plan LIBRARIES hlx-plan hlx-executor)
hlx_fuzzer(Safetensors FOLDERS runtime/tensor LIBRARIES hlx-tensor)
hlx_fuzzer(Tokenizer FOLDERS runtime/text runtime/text/json runtime/text/models runtime/text/pipeline LIBRARIES hlx-text)
hlx_fuzzer(Template FOLDERS runtime/text/jinja runtime/text/chat LIBRARIES hlx-text hlx-jinja)
hlx_fuzzer(Data FOLDERS runtime/data runtime/data/files LIBRARIES hlx-data)
hlx_fuzzer(Spec FOLDERS compiler/frontend/spec LIBRARIES hlx-spec)
hlx_fuzzer(Gguf FOLDERS runtime/tensor runtime/tensor/gguf compiler/frontend/gguf LIBRARIES hlx-gguf)
hlx_fuzzer(Onnx FOLDERS compiler/frontend/onnx LIBRARIES hlx-onnx)

find_package(flatbuffers REQUIRED CONFIG)
add_custom_command(TARGET fuzz-Plan POST_BUILD
                   COMMAND flatbuffers::flatc --binary -o corpus/Plan ${PROJECT_SOURCE_DIR}/runtime/plan/Plan.fbs
                           ${CMAKE_CURRENT_SOURCE_DIR}/seeds/plan.json)
