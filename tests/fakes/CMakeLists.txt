# Makes <name>/lib<name>.so.<version>. Each has a folder to itself, so LD_LIBRARY_PATH can choose among them.
function(coord_fake_library name version source)
  add_library(fake_${name} SHARED ${source})
  target_include_directories(fake_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  # Python loads them too, and has no sanitizer's runtime.
  target_compile_options(fake_${name} PRIVATE -O0 -Wall -Wextra -fno-sanitize=all)
  target_link_options(fake_${name} PRIVATE -fno-sanitize=all)
  set_target_properties(fake_${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
endfunction()

coord_fake_library(rocm_smi64 7 rocm_smi.cpp)
coord_fake_library(amd_smi 26 amd_smi.cpp)
coord_fake_library(nvidia-ml 1 nvml.cpp)
coord_fake_library(cuda 1 cuda.cpp)
coord_fake_library(amdhip64 6 hip.cpp)
coord_fake_library(ze_loader 1 level_zero.cpp)
