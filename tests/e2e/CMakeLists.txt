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
set(topics_pytest9 plugins pytest pytest_ids script sessions teardowns ties warm)
foreach(tool IN ITEMS pytest8 pytest9)
  set(folder ${PROJECT_SOURCE_DIR}/.tools/${tool})
  if(EXISTS ${folder}/fetched)
    foreach(topic IN LISTS topics_${tool})
      add_e2e_test(e2e.${tool}.${topic} ${topic} ${folder}/bin/python)
    endforeach()
  endif()
endforeach()

# Makes a GoogleTest program of programs/<source>.cpp, with the definitions after it.
function(gtest_program name source)
  add_executable(${name} programs/${source}.cpp)
  target_link_libraries(${name} PRIVATE GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  # coord never splits a program with a sanitizer.
  target_compile_options(${name} PRIVATE -O0 -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fakes)
endfunction()

gtest_program(gtest_sample gtest_sample)
gtest_program(gtest_mpi gtest_mpi)
target_link_libraries(gtest_mpi PRIVATE ${CMAKE_DL_LIBS})
gtest_program(gtest_plain gtest_pool)
gtest_program(gtest_leak gtest_pool HAS_ENVIRONMENT)
gtest_program(gtest_suite_leak gtest_pool HAS_SUITE_TEAR_DOWN)

# It takes GoogleTest from the program.
add_library(gtest_pool SHARED programs/gtest_pool.cpp)
target_compile_definitions(gtest_pool PRIVATE HAS_SUITE_TEAR_DOWN)
target_compile_options(gtest_pool PRIVATE -O0 -fno-sanitize=all)
gtest_program(gtest_host gtest_host)
target_link_libraries(gtest_host PRIVATE -Wl,--no-as-needed gtest_pool GTest::gtest)

# Makes catch2_v<version> of programs/catch2_sample.cpp, linked to the libraries after it.
function(catch2_program version headers)
  add_executable(catch2_v${version} programs/catch2_sample.cpp)
  target_include_directories(catch2_v${version} SYSTEM PRIVATE ${headers})
  target_link_libraries(catch2_v${version} PRIVATE ${ARGN})
  target_compile_options(catch2_v${version} PRIVATE -O0 -fno-sanitize=all)
  target_link_options(catch2_v${version} PRIVATE -fno-sanitize=all)
  set_target_properties(catch2_v${version} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fakes)
endfunction()

# Debian has version 2, with its `main` compiled. `./dev test` fetches version 3, which brings its own libstdc++.
find_library(COORD_CATCH2_MAIN Catch2WithMain)
if(COORD_CATCH2_MAIN)
  catch2_program(2 "" ${COORD_CATCH2_MAIN})
endif()
set(COORD_CATCH3 ${PROJECT_SOURCE_DIR}/.tools/catch2 CACHE PATH "An environment with Catch2 3 from conda-forge")
if(EXISTS ${COORD_CATCH3}/lib/libCatch2Main.so)
  catch2_program(3 ${COORD_CATCH3}/include
    ${COORD_CATCH3}/lib/libCatch2Main.so ${COORD_CATCH3}/lib/libCatch2.so ${COORD_CATCH3}/lib/libstdc++.so)
endif()
