# -O1 builds MLIR code much faster than -O2, and compiling a model is not bound by it.
add_compile_options(-O1)

# A folder uses only those before it. The test `layering` holds every #include to the link graph.
foreach(folder ir models weights frontend transforms training backend driver)
  add_subdirectory(${folder})
endforeach()

# Parsing MLIR's headers is half of the work on each file. HLX's own change too often to be precompiled.
set(empty ${CMAKE_CURRENT_BINARY_DIR}/Empty.cpp)
file(CONFIGURE OUTPUT ${empty} CONTENT "")
add_library(hlx-mlir-headers OBJECT ${empty})
target_link_libraries(hlx-mlir-headers PRIVATE hlx-mlir)
target_precompile_headers(hlx-mlir-headers PRIVATE <mlir/Bytecode/BytecodeOpInterface.h> <mlir/IR/Builders.h>
                          <mlir/IR/BuiltinOps.h> <mlir/Interfaces/SideEffectInterfaces.h> <mlir/Pass/Pass.h> <filesystem>)
foreach(library ir models weights onnx spec huggingface transforms training backend driver)
  target_precompile_headers(hlx-${library} REUSE_FROM hlx-mlir-headers)
  # ccache needs this to see the precompiled header.
  target_compile_options(hlx-${library} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endforeach()
