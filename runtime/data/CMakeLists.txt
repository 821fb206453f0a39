find_library(HLX_ZLIB_LIBRARY libz.a REQUIRED)
find_path(HLX_ZLIB_INCLUDE_DIR zlib.h REQUIRED)
# Zstandard is loaded when a file needs it, so only its header is needed here.
find_path(HLX_ZSTD_INCLUDE_DIR zstd.h REQUIRED)

hlx_library(hlx-data hlx-tensor hlx-text)
target_include_directories(hlx-data SYSTEM PRIVATE ${HLX_ZLIB_INCLUDE_DIR} ${HLX_ZSTD_INCLUDE_DIR})
target_link_libraries(hlx-data PRIVATE ${HLX_ZLIB_LIBRARY})
