add_compile_options(-O2)

# A folder uses only those before it. The test `layering` holds every #include to the link graph.
foreach(folder support plan tensor device executor text data train generate capi)
  add_subdirectory(${folder})
endforeach()
