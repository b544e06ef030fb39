find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Adds every folder under `parent` that has a CMakeLists.txt.
function(warmroute_add_folders parent)
  file(GLOB lists CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${parent}/*/CMakeLists.txt")
  foreach(list IN LISTS lists)
    get_filename_component(folder "${list}" DIRECTORY)
    add_subdirectory("${folder}")
  endforeach()
endfunction()

# Makes the .cpp files of the current folder the library warmroute_<name>. The remaining
# arguments go to target_link_libraries.
function(warmroute_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(warmroute_${name} STATIC ${sources})
  target_include_directories(warmroute_${name} PUBLIC "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(warmroute_${name} ${ARGN})
endfunction()

# Makes the .cpp files of the current folder the GoogleTest program <name>_tests.
function(warmroute_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  # Test bodies are large and run once: optimizing them only slows the build.
  target_compile_options(${name}_tests PRIVATE -O0)
  target_include_directories(${name}_tests PRIVATE "${PROJECT_SOURCE_DIR}/tests/unit")
  target_link_libraries(${name}_tests PRIVATE GTest::gtest_main ${ARGN})
  set_target_properties(${name}_tests PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests")
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tests")
endfunction()

# Makes a benchmark program, which only `make bench` builds.
function(warmroute_benchmark name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bench")
  if(NOT TARGET benchmarks)
    add_custom_target(benchmarks)
  endif()
  add_dependencies(benchmarks ${name})
endfunction()
