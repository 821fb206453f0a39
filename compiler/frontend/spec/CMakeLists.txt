find_package(yaml-cpp REQUIRED CONFIG)
hlx_library(hlx-spec hlx-models yaml-cpp::yaml-cpp)
