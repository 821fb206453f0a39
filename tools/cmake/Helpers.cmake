# Adds each subfolder that has a CMakeLists.txt.
function(hlx_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# hlx_unity_build(TARGET): compiles the sources of each folder together, up to eight at a time. Headers and their
# templates are most of the work on a file, so this more than halves a clean build. Names in anonymous namespaces must
# therefore differ within a folder.
function(hlx_unity_build target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${HLX_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    list(APPEND sources_of_${folder} ${source})
    list(LENGTH sources_of_${folder} count)
    math(EXPR batch "(${count} - 1) / 8")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()

# hlx_library(NAME [DEPENDENCY...]): a static library of the sources in this folder, and in those below it that have no
# CMakeLists.txt of their own.
function(hlx_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  file(GLOB_RECURSE lists RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    if(folder)
      list(FILTER sources EXCLUDE REGEX "^${folder}/")
    endif()
  endforeach()
  add_library(${name} STATIC ${sources})
  hlx_unity_build(${name})
  target_link_libraries(${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY HLX_LIBRARIES ${name})
endfunction()

# hlx_unit_test(NAME [DEPENDENCY...]): a GoogleTest program of the sources in this folder.
function(hlx_unit_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  hlx_unity_build(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
