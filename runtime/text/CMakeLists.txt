add_subdirectory(unicode)
add_subdirectory(jinja)

find_package(nlohmann_json REQUIRED CONFIG)
find_library(PCRE2_LIBRARY libpcre2-8.a REQUIRED)
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)

hlx_library(hlx-text hlx-plan hlx-unicode hlx-jinja)
target_include_directories(hlx-text SYSTEM PRIVATE ${PCRE2_INCLUDE_DIR})
target_link_libraries(hlx-text PRIVATE nlohmann_json::nlohmann_json ${PCRE2_LIBRARY})
