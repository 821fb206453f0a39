find_package(CLI11 REQUIRED CONFIG)

add_executable(hlx-tokenizer Main.cpp)
target_link_libraries(hlx-tokenizer PRIVATE CLI11::CLI11 hlx-data)
target_compile_definitions(hlx-tokenizer PRIVATE HLX_VERSION="${PROJECT_VERSION}")
hlx_link_libc_only(hlx-tokenizer)
