# A project of its own, on the installed C API, so that a wheel can be built for any Python. wheel_hook.py drives it.
cmake_minimum_required(VERSION 3.26)
project(hlx-python LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(hlx REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind REQUIRED CONFIG)

nanobind_add_module(_core STABLE_ABI Module.cpp)
target_link_libraries(_core PRIVATE hlx::runtime)
target_link_options(_core PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
install(TARGETS _core LIBRARY DESTINATION .)
# conda's compilers add a search path of their own, which this replaces.
install(CODE "file(RPATH_SET FILE \"\${CMAKE_INSTALL_PREFIX}/$<TARGET_FILE_NAME:_core>\" NEW_RPATH [[$ORIGIN/lib]])")
