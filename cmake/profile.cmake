# A request passes through little code many times over, and mostly finds the processor's caches
# cold. A profile lets clang lay that code out together. `make package` records one and uses it.
set(WARMROUTE_PGO "" CACHE STRING "\"record\", or the path of a profile to use")
if(NOT WARMROUTE_PGO OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

# Otherwise the profile knows a private function by the path of the build folder.
add_compile_options("SHELL:-mllvm -static-func-full-module-prefix=false")
if(WARMROUTE_PGO STREQUAL "record")
  add_compile_options(-fprofile-generate)
  add_link_options(-fprofile-generate)
else()
  add_compile_options("-fprofile-use=${WARMROUTE_PGO}" -Wno-backend-plugin
                      -Wno-profile-instr-unprofiled)
  # Moves the branches that never ran out of the hot functions, and orders the rest for the cache.
  add_compile_options(-fsplit-machine-functions "SHELL:-mllvm -enable-ext-tsp-block-placement")
  add_link_options(-Wl,-z,keep-text-section-prefix)
endif()
