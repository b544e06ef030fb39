find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Without batches, each file would spend most of its time on the standard headers.
if(NOT CMAKE_UNITY_BUILD)
  file(CONFIGURE OUTPUT standard_headers.cpp CONTENT "")
  add_library(standard_headers OBJECT "${CMAKE_BINARY_DIR}/standard_headers.cpp")
  target_precompile_headers(standard_headers PRIVATE <algorithm> <atomic> <chrono> <coroutine>
                            <deque> <filesystem> <functional> <map> <memory> <mutex> <optional>
                            <random> <set> <span> <string> <thread> <unordered_map> <vector>
                            <tl/expected.hpp>)
endif()

# Adds every folder under `parent` that has a CMakeLists.txt.
function(warmroute_add_folders parent)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS
       "${CMAKE_CURRENT_SOURCE_DIR}/${parent}/*/CMakeLists.txt")
  foreach(list IN LISTS lists)
    get_filename_component(folder "${list}" DIRECTORY)
    add_subdirectory("${folder}")
  endforeach()
endfunction()

# Makes the .cpp files under the current folder the library warmroute_<name>, except for those of a
# subfolder with its own CMakeLists.txt. The remaining arguments go to target_link_libraries.
function(warmroute_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
  file(GLOB lists RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder "${list}" DIRECTORY)
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()
  list(FILTER sources EXCLUDE REGEX "^main\\.cpp$")
  add_library(warmroute_${name} STATIC ${sources})
  target_include_directories(warmroute_${name} PUBLIC "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(warmroute_${name} ${ARGN})
  if(TARGET standard_headers)
    target_precompile_headers(warmroute_${name} REUSE_FROM standard_headers)
  endif()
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

# Builds text files into `target`, as the header embedded/<name>.h. It holds a string_view for each
# file, such as embedded::serve_py, and embedded::<name>, an array of {name, text} for all of them.
# The header is written while configuring, so that clang-tidy needs no build.
function(warmroute_embed target name)
  set(constants "")
  set(rows "")
  foreach(file IN LISTS ARGN)
    get_filename_component(path "${file}" ABSOLUTE)
    get_filename_component(file_name "${file}" NAME)
    string(MAKE_C_IDENTIFIER "${file_name}" constant)
    file(READ "${path}" text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    string(APPEND constants
           "inline constexpr std::string_view ${constant} = R\"embedded(${text})embedded\";\n")
    string(APPEND rows "{\"${file_name}\", ${constant}},\n")
  endforeach()
  file(CONFIGURE OUTPUT "generated/embedded/${name}.h" @ONLY CONTENT [[
#pragma once
#include <string_view>
#include <utility>
namespace warmroute::embedded {
@constants@
inline constexpr std::pair<std::string_view, std::string_view> @name@[] = {
@rows@};
}
]])
  target_include_directories(${target} SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
endfunction()
