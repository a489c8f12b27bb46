coord_library(base base nlohmann_json::nlohmann_json)
target_link_libraries(coord_base PRIVATE PkgConfig::sodium)
target_compile_definitions(coord_settings INTERFACE COORD_VERSION="${PROJECT_VERSION}")

coord_library(model model coord_base)

coord_library(cli cli coord_model)
target_link_libraries(coord_cli PRIVATE CLI11::CLI11)

coord_library(junit junit coord_model)
target_link_libraries(coord_junit PRIVATE pugixml::pugixml)

coord_library(tree tree coord_model)

coord_library(wire wire coord_model cppzmq msgpack)
target_link_libraries(coord_wire PRIVATE PkgConfig::sodium)
