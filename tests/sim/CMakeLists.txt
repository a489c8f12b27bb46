add_executable(simulate main.cpp agent.cpp checks.cpp coordinator.cpp network.cpp story.cpp world.cpp)
target_link_libraries(simulate PRIVATE coord_cluster)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(seeds 2000)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set(seeds 200)  # Each takes far longer there.
endif()
add_test(NAME sim.seeds COMMAND simulate 1 ${seeds})
add_test(NAME sim.torn_journal_after_a_command COMMAND simulate 4442 1)
add_test(NAME sim.start_without_the_gpus COMMAND simulate 4480 1)
add_test(NAME sim.resume_while_a_victim_repeats COMMAND simulate 9967 1)
add_test(NAME sim.catches_a_planted_bug COMMAND simulate 1 200 --plant)
set_tests_properties(sim.catches_a_planted_bug PROPERTIES PASS_REGULAR_EXPRESSION "has 2 outcomes.*Replay it with")
