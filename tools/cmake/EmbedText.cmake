# cmake -DFOLDER=... -DOUTPUT=... -P EmbedText.cmake: writes {"name", "contents"} for each file of the folder.
file(GLOB files RELATIVE ${FOLDER} ${FOLDER}/*)
foreach(name IN LISTS files)
  file(READ ${FOLDER}/${name} contents)
  string(APPEND table "{\"${name}\", R\"embedded(${contents})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${table}")
