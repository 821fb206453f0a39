find_package(yaml-cpp REQUIRED CONFIG)
hlx_library(hlx-spec hlx-transformer hlx-support yaml-cpp::yaml-cpp)
