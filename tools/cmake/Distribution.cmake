# What `cmake --install` and `tools/dev package` deliver. docs/install.md shows the layout, which is the same on every
# system because the tools find their libraries relative to themselves.
include(CMakePackageConfigHelpers)

# hlx_link_libc_only(TARGET): links the C++ library statically, so that the target runs wherever libc does.
function(hlx_link_libc_only target)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -Wl,--as-needed -Wl,--exclude-libs,ALL)
endfunction()

# hlx_install_bundled(COMPONENT TARGET...): installs programs or plug-ins together with the shared libraries that they need.
function(hlx_install_bundled component)
  if(NOT component STREQUAL "compiler")
    set(on_request EXCLUDE_FROM_ALL)
  endif()
  # Reserves room in each program for the search path that it is installed with.
  set_property(TARGET ${ARGN} APPEND PROPERTY BUILD_RPATH $ORIGIN/../lib/hlx)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE programs)
  install(CODE "set(programs \"${programs}\")
                set(strip \"${CMAKE_STRIP}\")
                set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")
                include(\"${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Bundle.cmake\")"
          COMPONENT ${component} ${on_request})
endfunction()

# hlx_remove_search_path(INSTALLED_FILE): conda's compilers add a library search path that CMake leaves in place. The
# GPU driver would inherit it, and load our libraries in place of the system's.
function(hlx_remove_search_path file)
  install(CODE "file(RPATH_REMOVE FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${file}\")" COMPONENT runtime)
endfunction()

# hlx_install_optional_library(NAME SONAME): a library that hlx-run opens at run time.
function(hlx_install_optional_library name soname)
  find_library(HLX_BUNDLED_${name} ${soname})
  if(HLX_BUNDLED_${name})
    file(REAL_PATH ${HLX_BUNDLED_${name}} file)
    install(FILES ${file} DESTINATION lib/hlx RENAME ${soname} COMPONENT runtime)
    hlx_remove_search_path(lib/hlx/${soname})
  endif()
endfunction()

function(hlx_install)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
  install(TARGETS hlx-runtime EXPORT hlx LIBRARY DESTINATION lib)
  install(TARGETS hlx-run hlx-serve hlx-tokenizer RUNTIME DESTINATION bin)
  hlx_remove_search_path(bin/hlx-run)
  hlx_remove_search_path(bin/hlx-serve)
  hlx_remove_search_path(bin/hlx-tokenizer)
  hlx_remove_search_path(lib/$<TARGET_FILE_NAME:hlx-runtime>)
  if(TARGET hlx-mpi)
    install(TARGETS hlx-mpi LIBRARY DESTINATION lib)
    hlx_remove_search_path(lib/$<TARGET_FILE_NAME:hlx-mpi>)
  endif()
  hlx_install_optional_library(VULKAN libvulkan.so.1)
  hlx_install_optional_library(UTF8PROC libutf8proc.so.3)
  hlx_install_optional_library(ZSTD libzstd.so.1)
  hlx_install_optional_library(JPEG libturbojpeg.so.0)
  hlx_install_optional_library(PNG libpng16.so.16)
  if(TARGET hlx-parquet)
    hlx_install_bundled(parquet hlx-parquet)
  endif()

  install(FILES runtime/capi/hlx.h DESTINATION include)
  install(FILES runtime/capi/example/train.c DESTINATION share/hlx/examples)
  install(EXPORT hlx NAMESPACE hlx:: FILE hlxConfig.cmake DESTINATION lib/cmake/hlx)
  write_basic_package_version_file(hlxConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  configure_file(tools/cmake/hlx.pc.in hlx.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/hlxConfigVersion.cmake DESTINATION lib/cmake/hlx)
  install(FILES ${PROJECT_BINARY_DIR}/hlx.pc DESTINATION lib/pkgconfig)

  if(HLX_BUILD_COMPILER)
    # All that a plain install needs, so that a wheel is built without the tests.
    add_custom_target(hlx-installed DEPENDS hlxc hlx-opt hlx-run hlx-serve hlx-tokenizer hlx-runtime hlx-self-test
                                            $<TARGET_NAME_IF_EXISTS:hlx-mpi>)
    hlx_install_bundled(compiler hlxc hlx-opt)
    install(DIRECTORY models docs DESTINATION share/hlx COMPONENT compiler)
  endif()
  if(HLX_BUILD_TESTS AND EXISTS ${PROJECT_SOURCE_DIR}/test/kernels/CMakeLists.txt)
    get_directory_property(kernel_tests DIRECTORY test/kernels BUILDSYSTEM_TARGETS)
    hlx_install_bundled(kernel-tests ${kernel_tests})
  endif()
endfunction()
