find_package(nlohmann_json REQUIRED CONFIG)
hlx_library(hlx-huggingface hlx-transformer hlx-tensor nlohmann_json::nlohmann_json)
