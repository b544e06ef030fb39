if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 15)
   OR (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19))
  message(FATAL_ERROR
    "warmroute needs clang 19 or g++ 15, because older compilers miscompile coroutines. "
    "Run `make setup` (or `apt-get install clang-19`) and configure in an empty build folder.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# Most of a file's compile time, and of clang-tidy's, goes to the standard headers. So the files of
# a folder are compiled in batches, and their private names must differ.
option(CMAKE_UNITY_BUILD "Compile each folder's files in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")

# A char is unsigned on arm64, unless the compiler is told otherwise.
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers
                    -fsigned-char -fno-plt -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld WARMROUTE_HAS_LLD)
if(WARMROUTE_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

if(WARMROUTE_SANITIZE)
  add_compile_definitions(WARMROUTE_SANITIZED)
  add_compile_options(-fsanitize=${WARMROUTE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O0 -gline-tables-only)
  # This check opens a pipe, and so reports falsely in the test that uses up all descriptors.
  add_compile_options(-fno-sanitize=vptr)
  add_link_options(-fsanitize=${WARMROUTE_SANITIZE})
endif()
