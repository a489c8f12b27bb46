add_library(coord_settings INTERFACE)
target_include_directories(coord_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(coord_settings INTERFACE fmt::fmt Threads::Threads)
# Designated initialisers leave fields out on purpose.
target_compile_options(coord_settings INTERFACE
  -Wall -Wextra -Wpedantic -Wimplicit-fallthrough -Wnon-virtual-dtor -Wno-missing-field-initializers)

# g++ 12 warns falsely inside std::string and std::optional when it optimises (GCC bugs 105329 and 80635).
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(coord_settings INTERFACE -Wno-restrict -Wno-maybe-uninitialized)
endif()

# Makes the static library coord_<name> of the sources below <folder>. It sees only the targets after it.
function(coord_library name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(coord_${name} STATIC ${sources})
  target_link_libraries(coord_${name} PUBLIC coord_settings ${ARGN})
endfunction()

# Compiles files into <target>. `#include "<name>.inc"` yields `{"relative/path", "contents"},` for each.
function(coord_embed target name folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*)
  list(FILTER files EXCLUDE REGEX "__pycache__")
  get_filename_component(folder ${folder} ABSOLUTE)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.inc)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} "-DFILES=${files}" -DOUTPUT=${output}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake VERBATIM)
  target_sources(${target} PRIVATE ${output})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  target_compile_options(${target} PRIVATE -Wno-overlength-strings)
endfunction()
