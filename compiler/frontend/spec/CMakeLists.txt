find_package(yaml-cpp REQUIRED CONFIG)
hlx_library(hlx-spec hlx-models hlx-frontend-common yaml-cpp::yaml-cpp)
