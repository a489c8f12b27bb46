coord_library(record record coord_model coord_cli)

coord_library(suite suite coord_model coord_cli)
target_link_libraries(coord_suite PRIVATE tomlplusplus::tomlplusplus)

coord_library(schedule schedule coord_record)

coord_library(store store coord_record coord_wire coord_junit)
target_link_libraries(coord_store PRIVATE SQLiteCpp ZLIB::ZLIB)

coord_library(analysis analysis coord_record)

coord_library(report report coord_analysis coord_junit coord_tree)
target_link_libraries(coord_report PRIVATE PkgConfig::sodium ZLIB::ZLIB)
coord_embed(coord_report page report/html/assets)
coord_embed(coord_report scripts report/folder/scripts)

coord_library(terminal terminal coord_analysis)

coord_library(repro repro coord_junit coord_store coord_suite)
coord_embed(coord_repro repro_python repro/python)

coord_library(bisect bisect coord_model)

coord_library(init init coord_model)
coord_embed(coord_init init_python init/python)

coord_library(launch launch coord_wire coord_cli)
target_link_libraries(coord_launch PRIVATE PkgConfig::sodium)
coord_embed(coord_launch pod_scripts launch/kubernetes/scripts)

coord_library(cluster cluster coord_schedule coord_suite coord_wire coord_tree)

coord_library(doctor doctor coord_record coord_wire coord_tree)

coord_library(commands cli
  coord_bisect coord_cli coord_cluster coord_doctor coord_init coord_launch coord_report coord_repro coord_store
  coord_terminal)

add_executable(coord cli/main.cpp)
target_link_libraries(coord PRIVATE coord_commands)
