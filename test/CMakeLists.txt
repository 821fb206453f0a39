find_package(GTest REQUIRED CONFIG)
hlx_add_subdirectories()
