find_package(nlohmann_json REQUIRED CONFIG)
hlx_library(hlx-gguf hlx-models hlx-weights hlx-text nlohmann_json::nlohmann_json)
