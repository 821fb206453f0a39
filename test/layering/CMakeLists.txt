find_package(Python3 REQUIRED COMPONENTS Interpreter)

get_property(libraries GLOBAL PROPERTY HLX_LIBRARIES)
set(lines "")
foreach(library IN LISTS libraries)
  get_target_property(folder ${library} SOURCE_DIR)
  get_target_property(links ${library} LINK_LIBRARIES)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  list(JOIN links " " links)
  string(APPEND lines "${library} ${folder} ${links}\n")
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/libraries.txt "${lines}")

add_test(NAME layering COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.py
                               ${CMAKE_CURRENT_BINARY_DIR}/libraries.txt)
