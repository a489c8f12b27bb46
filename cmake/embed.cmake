# The script behind coord_embed(): writes FILES, named relative to FOLDER, as raw string literals to OUTPUT.
set(entries "")
foreach(path IN LISTS FILES)
  file(RELATIVE_PATH name ${FOLDER} ${path})
  file(READ ${path} contents)
  string(APPEND entries "{\"${name}\", R\"embedded(${contents})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${entries}")
