# Debian 12's default compiler, g++ 12, miscompiles coroutines, so look for a good one first.
# Under pip, CXX names the compiler that built Python, and not the user's choice.
if(NOT DEFINED CMAKE_CXX_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CXX}))
  find_program(WARMROUTE_COMPILER NAMES clang++-19 clang++-20 clang++-21 g++-15)
  if(WARMROUTE_COMPILER)
    set(CMAKE_CXX_COMPILER "${WARMROUTE_COMPILER}")
  endif()
endif()

find_program(WARMROUTE_CCACHE ccache)
if(WARMROUTE_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let several checkouts share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${CMAKE_SOURCE_DIR}" CCACHE_NOHASHDIR=1
                                  "${WARMROUTE_CCACHE}")
endif()
