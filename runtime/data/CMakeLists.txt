find_library(HLX_ZLIB_LIBRARY libz.a REQUIRED)
find_path(HLX_ZLIB_INCLUDE_DIR zlib.h REQUIRED)
# These are loaded when a file needs them, so only their headers are needed here.
find_path(HLX_JPEG_INCLUDE_DIR turbojpeg.h REQUIRED)
find_path(HLX_PNG_INCLUDE_DIR png.h REQUIRED)
find_path(HLX_ZSTD_INCLUDE_DIR zstd.h REQUIRED)

hlx_library(hlx-data hlx-tensor hlx-text)
target_include_directories(hlx-data SYSTEM PRIVATE ${HLX_ZLIB_INCLUDE_DIR} ${HLX_ZSTD_INCLUDE_DIR}
                                                   ${HLX_JPEG_INCLUDE_DIR} ${HLX_PNG_INCLUDE_DIR})
target_link_libraries(hlx-data PRIVATE ${HLX_ZLIB_LIBRARY})

find_package(nlohmann_json REQUIRED CONFIG)
add_subdirectory(files/plugin)
