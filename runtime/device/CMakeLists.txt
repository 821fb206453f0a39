# Only the headers: the loader is opened at run time.
find_path(HLX_VULKAN_INCLUDE vulkan/vulkan_core.h REQUIRED)
hlx_library(hlx-device hlx-support hlx-schema)
target_include_directories(hlx-device SYSTEM PUBLIC ${HLX_VULKAN_INCLUDE})
