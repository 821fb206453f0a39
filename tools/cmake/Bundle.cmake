# Runs at install time. Copies `programs` to bin, or a plug-in to lib, and the shared libraries that they need
# beyond libc to lib/hlx, where they shadow nothing of the system's.
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()
set(prefix ${CMAKE_INSTALL_PREFIX})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
     CONFLICTING_DEPENDENCIES_PREFIX conflicting
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|util)\\.so")
# One library may be reached by several spellings of its path.
foreach(name IN LISTS conflicting_FILENAMES)
  list(GET conflicting_${name} 0 library)
  list(APPEND libraries ${library})
endforeach()

foreach(source IN LISTS programs libraries)
  cmake_path(GET source FILENAME name)
  set(folder lib/hlx)
  if(source IN_LIST programs AND name MATCHES "\\.so$")
    set(folder lib)
  elseif(source IN_LIST programs)
    set(folder bin)
  endif()
  file(REAL_PATH ${source} real)
  file(INSTALL ${real} DESTINATION ${prefix}/${folder} RENAME ${name} TYPE PROGRAM MESSAGE_NEVER)
  set(installed "$ENV{DESTDIR}${prefix}/${folder}/${name}")
  if(source IN_LIST programs)
    file(RPATH_SET FILE ${installed} NEW_RPATH "$ORIGIN/../lib/hlx")
  endif()
  if(CMAKE_INSTALL_DO_STRIP)
    execute_process(COMMAND ${strip} --strip-unneeded ${installed} COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()
