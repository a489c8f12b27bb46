coord_library(devices devices coord_model coord_cli)
target_link_libraries(coord_devices PRIVATE PkgConfig::hwloc ${CMAKE_DL_LIBS})

coord_library(process process coord_wire coord_devices)

coord_library(runners runners coord_wire coord_junit)
coord_embed(coord_runners python runners/python)

coord_library(jobs jobs coord_process coord_runners coord_tree)

coord_library(serve serve coord_jobs coord_tree)

coord_library(agent_commands cli coord_cli coord_serve)

add_executable(coord-agent cli/main.cpp)
target_link_libraries(coord-agent PRIVATE coord_agent_commands)
