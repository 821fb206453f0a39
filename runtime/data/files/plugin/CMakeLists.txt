find_package(Parquet QUIET CONFIG)
if(NOT Parquet_FOUND)
  message(WARNING "Arrow's Parquet library was not found, so the plug-in that reads Parquet is not built")
  return()
endif()

add_library(hlx-parquet MODULE Plugin.cpp)
target_link_libraries(hlx-parquet PRIVATE Parquet::parquet_shared nlohmann_json::nlohmann_json)
