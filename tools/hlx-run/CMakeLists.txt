find_package(CLI11 REQUIRED CONFIG)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(hlx-run ${sources})
hlx_unity_build(hlx-run)
target_link_libraries(hlx-run PRIVATE CLI11::CLI11 hlx-executor hlx-train hlx-generate)
target_compile_definitions(hlx-run PRIVATE HLX_VERSION="${PROJECT_VERSION}")
hlx_link_libc_only(hlx-run)
