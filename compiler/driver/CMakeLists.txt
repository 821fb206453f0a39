hlx_library(hlx-driver hlx-onnx hlx-spec hlx-huggingface hlx-gguf hlx-training hlx-backend hlx-plan hlx-text)
target_compile_definitions(hlx-driver PUBLIC HLX_VERSION="${PROJECT_VERSION}")
