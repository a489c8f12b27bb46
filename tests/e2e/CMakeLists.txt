set(COORD_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "The interpreter of the end-to-end tests")

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  string(REGEX REPLACE "^test_" "e2e." name ${name})
  add_test(NAME ${name} COMMAND ${COORD_TEST_PYTHON} -m pytest ${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "E2E_BUILD=${PROJECT_BINARY_DIR}" TIMEOUT 900)
endforeach()

add_executable(gtest_sample programs/gtest_sample.cpp)
target_link_libraries(gtest_sample PRIVATE GTest::gtest_main)
target_compile_options(gtest_sample PRIVATE -O0)
set_target_properties(gtest_sample PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fakes)
