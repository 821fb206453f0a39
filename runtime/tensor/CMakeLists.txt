find_package(nlohmann_json REQUIRED CONFIG)
# Fused multiply-adds would make quantised bytes depend on the machine.
add_compile_options(-ffp-contract=off)
hlx_library(hlx-tensor hlx-support hlx-schema nlohmann_json::nlohmann_json)
