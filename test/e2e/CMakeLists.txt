find_package(Python3 REQUIRED COMPONENTS Interpreter)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM module)
  string(REGEX REPLACE "^test_" "e2e-" name ${module})
  add_test(NAME ${name} COMMAND Python3::Interpreter -m unittest ${module} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  # These models are tiny, so lavapipe's optimiser would take longer than they run.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "HLX_BUILD_DIR=${PROJECT_BINARY_DIR};GALLIVM_PERF=nopt")
endforeach()
