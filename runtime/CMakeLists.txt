add_compile_options(-O2)

# A folder uses only those before it. The test `layering` holds every #include to the link graph.
foreach(folder support plan tensor device executor text data train generate serve capi)
  add_subdirectory(${folder})
endforeach()

# These only prepare work for the device, and libhlx.so is meant to be small enough to embed.
foreach(target hlx-plan hlx-device hlx-executor hlx-train hlx-generate hlx-runtime)
  target_compile_options(${target} PRIVATE -Os)
endforeach()
