find_package(CLI11 REQUIRED CONFIG)

add_executable(hlx-serve Main.cpp)
target_link_libraries(hlx-serve PRIVATE CLI11::CLI11 hlx-server)
target_compile_definitions(hlx-serve PRIVATE HLX_VERSION="${PROJECT_VERSION}")
hlx_link_libc_only(hlx-serve)
