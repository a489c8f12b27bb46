cmake_minimum_required(VERSION 3.25)
project(coord VERSION 0.1.0 DESCRIPTION "Distributed test runner for GPU clusters" LANGUAGES CXX)

option(COORD_TESTS "Build the tests" ON)
option(COORD_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(common)
add_subdirectory(coordinator)
add_subdirectory(agent)
add_subdirectory(packaging)

if(COORD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
