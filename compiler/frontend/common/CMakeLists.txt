find_package(nlohmann_json REQUIRED CONFIG)
hlx_library(hlx-frontend-common hlx-ir hlx-text nlohmann_json::nlohmann_json)
