find_package(Threads REQUIRED)
hlx_library(hlx-support Threads::Threads ${CMAKE_DL_LIBS})

find_path(HLX_XXHASH_INCLUDE xxhash.h REQUIRED)
target_include_directories(hlx-support SYSTEM PRIVATE ${HLX_XXHASH_INCLUDE})
