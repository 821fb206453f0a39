# -O1 builds MLIR code much faster than -O2, and compiling a model is not bound by it.
add_compile_options(-O1)

# A folder uses only those before it. The test `layering` holds every #include to the link graph.
foreach(folder ir models weights frontend transforms training backend driver)
  add_subdirectory(${folder})
endforeach()

hlx_precompile_mlir(hlx-mlir-headers hlx-ir hlx-models hlx-weights hlx-frontend-common hlx-onnx hlx-spec hlx-huggingface hlx-gguf
                    hlx-transforms hlx-training hlx-backend hlx-driver)
