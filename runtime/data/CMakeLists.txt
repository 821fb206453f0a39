find_package(nlohmann_json REQUIRED CONFIG)
hlx_library(hlx-data hlx-tensor hlx-text)
target_link_libraries(hlx-data PRIVATE nlohmann_json::nlohmann_json)
