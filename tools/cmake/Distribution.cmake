include(GNUInstallDirs)

# hlx_link_libc_only(TARGET): links the C++ library statically, so that the target runs wherever libc does.
function(hlx_link_libc_only target)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -Wl,--as-needed -Wl,--exclude-libs,ALL)
endfunction()
