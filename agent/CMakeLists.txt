coord_library(devices devices coord_model coord_cli)
target_link_libraries(coord_devices PRIVATE PkgConfig::hwloc ${CMAKE_DL_LIBS})

coord_library(process process coord_wire coord_devices)

coord_library(runners runners coord_wire coord_junit)
target_link_libraries(coord_runners PRIVATE pugixml::pugixml)
coord_embed(coord_runners python runners/python)

coord_library(jobs jobs coord_process coord_runners coord_tree)

coord_library(serve serve coord_jobs coord_tree)

coord_library(agent_commands cli coord_cli coord_serve)

add_executable(coord-agent cli/main.cpp)
target_link_libraries(coord-agent PRIVATE coord_agent_commands)
# A copy in a pod finds its libraries there. LD_LIBRARY_PATH would reach the tests, and a RUNPATH would not
# hold for the libraries' own needs.
target_link_options(coord-agent PRIVATE LINKER:--disable-new-dtags)
# Also in the build folder: CMake would pad it with an empty entry, which stands for the current folder.
set_target_properties(coord-agent PROPERTIES
  INSTALL_RPATH $ORIGIN/coord-libraries INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
