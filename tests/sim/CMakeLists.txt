add_executable(simulate main.cpp agent.cpp checks.cpp coordinator.cpp network.cpp story.cpp worker.cpp world.cpp)
target_link_libraries(simulate PRIVATE coord_cluster coord_jobs)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(seeds 2000)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set(seeds 200)  # Each takes far longer there.
endif()
add_test(NAME sim.seeds COMMAND simulate 1 ${seeds})
add_test(NAME sim.catches_a_planted_bug COMMAND simulate 1 200 --plant)
set_tests_properties(sim.catches_a_planted_bug PROPERTIES PASS_REGULAR_EXPRESSION "has 2 outcomes.*Replay it with")
