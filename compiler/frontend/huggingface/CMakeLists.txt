find_package(nlohmann_json REQUIRED CONFIG)
hlx_library(hlx-huggingface hlx-models hlx-weights hlx-frontend-common nlohmann_json::nlohmann_json)
