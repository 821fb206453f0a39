hlx_library(hlx-ir hlx-plan hlx-dialect hlx-tensor)

# The tests spend much of their time in the interpreter's loops.
file(GLOB interpreter CONFIGURE_DEPENDS interpreter/*.cpp)
set_source_files_properties(${interpreter} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
