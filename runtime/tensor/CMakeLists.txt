find_package(nlohmann_json REQUIRED CONFIG)
hlx_library(hlx-tensor hlx-support hlx-schema nlohmann_json::nlohmann_json)
