# utf8proc is loaded when a text needs it, so only its header is needed here.
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)

hlx_library(hlx-unicode hlx-support)
target_include_directories(hlx-unicode SYSTEM PRIVATE ${UTF8PROC_INCLUDE_DIR})
