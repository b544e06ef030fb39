cmake_minimum_required(VERSION 3.25)
include(cmake/compiler.cmake)
project(warmroute VERSION 0.1.0 LANGUAGES CXX)

option(WARMROUTE_TESTS "Build the unit tests" ON)
option(WARMROUTE_BENCHMARKS "Build the benchmark programs" ON)
set(WARMROUTE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/flags.cmake)
include(cmake/targets.cmake)

warmroute_add_folders(src)
if(WARMROUTE_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
if(WARMROUTE_BENCHMARKS)
  warmroute_add_folders(bench)
endif()
