# cmake -S . -B build && cmake --build build && coord run
cmake_minimum_required(VERSION 3.16)
project(sum CXX)
enable_testing()

add_executable(sum sum.cpp)

# With GPUs, this one gets 30% of one, and the next gets one to itself.
add_test(NAME sum.small COMMAND sum 1 2)
set_tests_properties(sum.small PROPERTIES PASS_REGULAR_EXPRESSION "^3\n" LABELS quick RESOURCE_GROUPS gpus:30)

add_test(NAME sum.large COMMAND sum 1000000 2000000)
set_tests_properties(sum.large PROPERTIES PASS_REGULAR_EXPRESSION "^3000000\n" RESOURCE_GROUPS gpus:100)

add_test(NAME sum.refuses_words COMMAND sum one)
set_tests_properties(sum.refuses_words PROPERTIES WILL_FAIL ON LABELS quick)

# These three run on one machine, in this order.
add_test(NAME table.write COMMAND sh -c "seq 100 > table.txt")
set_tests_properties(table.write PROPERTIES FIXTURES_SETUP table)

add_test(NAME sum.of_table COMMAND sh -c "xargs \"$0\" < table.txt" $<TARGET_FILE:sum>)
set_tests_properties(sum.of_table PROPERTIES FIXTURES_REQUIRED table PASS_REGULAR_EXPRESSION "^5050\n")

add_test(NAME table.remove COMMAND ${CMAKE_COMMAND} -E remove table.txt)
set_tests_properties(table.remove PROPERTIES FIXTURES_CLEANUP table)
