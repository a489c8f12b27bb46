set(COORD_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "The interpreter of the end-to-end tests")

function(add_e2e_test name topic python)
  add_test(NAME ${name} COMMAND ${python} -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "E2E_BUILD=${PROJECT_BINARY_DIR}" TIMEOUT 900)
endfunction()

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" topic ${file})
  add_e2e_test(e2e.${topic} ${topic} ${COORD_TEST_PYTHON})
endforeach()

# Debian has pytest 7. What depends on pytest's insides also runs under the one that `./dev test` fetches.
set(newer ${PROJECT_SOURCE_DIR}/.tools/pytest)
if(EXISTS ${newer}/fetched)
  foreach(topic IN ITEMS plugins popular_plugins pytest pytest_ids script sessions ties warm)
    add_e2e_test(e2e.pytest9.${topic} ${topic} ${newer}/bin/python)
  endforeach()
endif()

add_executable(gtest_sample programs/gtest_sample.cpp)
target_link_libraries(gtest_sample PRIVATE GTest::gtest_main)
target_compile_options(gtest_sample PRIVATE -O0)
set_target_properties(gtest_sample PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fakes)
