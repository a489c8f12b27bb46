add_executable(swarm swarm.cpp)
target_link_libraries(swarm PRIVATE coord_wire)
set_target_properties(swarm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(nightly nightly.cpp)
target_link_libraries(nightly PRIVATE coord_store)
set_target_properties(nightly PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
