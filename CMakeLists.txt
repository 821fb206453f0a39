cmake_minimum_required(VERSION 3.25)
project(hlx VERSION 0.1.0 LANGUAGES C CXX)

option(HLX_BUILD_COMPILER "Build hlxc and hlx-opt, which need MLIR, ONNX, yaml-cpp and shaderc" ON)
option(HLX_BUILD_TESTS "Build the tests, which need the compiler" ${HLX_BUILD_COMPILER})
option(HLX_UNITY_BUILD "Compile the sources of a folder together" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
# GCC takes the sources of a unity build for headers.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
add_link_options(-Wl,--gc-sections)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)
include(tools/cmake/Helpers.cmake)
include(tools/cmake/Distribution.cmake)

# Everything that must exist before a source file can be parsed, for the linter.
add_custom_target(hlx-generated)

add_subdirectory(runtime)
if(HLX_BUILD_COMPILER)
  include(tools/cmake/Mlir.cmake)
  add_subdirectory(dialects)
  add_subdirectory(compiler)
endif()
add_subdirectory(tools)
if(HLX_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()

hlx_install()
