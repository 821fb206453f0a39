find_package(nlohmann_json REQUIRED CONFIG)
hlx_library(hlx-huggingface hlx-models hlx-frontend-common nlohmann_json::nlohmann_json)
