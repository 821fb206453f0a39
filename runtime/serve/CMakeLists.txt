find_package(nlohmann_json REQUIRED CONFIG)
# Its CMake package would link OpenSSL, which a server without TLS does not need.
find_path(HLX_HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

hlx_library(hlx-server hlx-generate)
target_include_directories(hlx-server SYSTEM PRIVATE ${HLX_HTTPLIB_INCLUDE_DIR})
target_link_libraries(hlx-server PRIVATE nlohmann_json::nlohmann_json)
# It waits for the device most of the time, and compiles twice as fast this way.
target_compile_options(hlx-server PRIVATE -O1)
