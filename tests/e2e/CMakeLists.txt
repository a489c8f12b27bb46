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

# Debian has pytest 7. What depends on pytest's insides also runs under those that `./dev test` fetches.
set(topics_pytest8 popular_plugins sessions)
set(topics_pytest9 plugins pytest pytest_ids script sessions ties warm)
foreach(tool IN ITEMS pytest8 pytest9)
  set(folder ${PROJECT_SOURCE_DIR}/.tools/${tool})
  if(EXISTS ${folder}/fetched)
    foreach(topic IN LISTS topics_${tool})
      add_e2e_test(e2e.${tool}.${topic} ${topic} ${folder}/bin/python)
    endforeach()
  endif()
endforeach()

add_executable(gtest_sample programs/gtest_sample.cpp)
target_link_libraries(gtest_sample PRIVATE GTest::gtest_main)
target_compile_options(gtest_sample PRIVATE -O0)
set_target_properties(gtest_sample PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fakes)
