find_package(nlohmann_json REQUIRED CONFIG)
hlx_library(hlx-jinja hlx-unicode)
target_link_libraries(hlx-jinja PRIVATE nlohmann_json::nlohmann_json)
