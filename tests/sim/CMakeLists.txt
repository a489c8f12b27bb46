add_executable(simulate main.cpp agent.cpp checks.cpp coordinator.cpp network.cpp order.cpp shared_world.cpp story.cpp
  worker.cpp world.cpp)
target_link_libraries(simulate PRIVATE coord_cluster coord_jobs)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(seeds 2000)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set(seeds 200)  # Each takes far longer there.
endif()
add_test(NAME sim.seeds COMMAND simulate 1 ${seeds} --reach)
add_test(NAME sim.elastic_seeds COMMAND simulate 1 ${seeds} --elastic --reach)
add_test(NAME sim.ordered_seeds COMMAND simulate 1 ${seeds} --ordered --reach)
math(EXPR shared_seeds "${seeds} / 4")  # Each has five runs or so.
add_test(NAME sim.shared_seeds COMMAND simulate 1 ${shared_seeds} --shared --reach)
add_test(NAME sim.ordered_elastic_seeds COMMAND simulate 1 500 --ordered --elastic --reach)
add_test(NAME sim.seeds_with_groups COMMAND simulate 1 ${seeds} --groups --reach)
add_test(NAME sim.catches_a_planted_bug COMMAND simulate 1 200 --plant)
set_tests_properties(sim.catches_a_planted_bug PROPERTIES PASS_REGULAR_EXPRESSION "has 2 outcomes.*Replay it with")
add_test(NAME sim.catches_a_run_out_of_turn COMMAND simulate 1 200 --shared --plant)
set_tests_properties(sim.catches_a_run_out_of_turn PROPERTIES PASS_REGULAR_EXPRESSION "it got node.*before run")
