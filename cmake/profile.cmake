# A request passes through little code many times over, and mostly finds the processor's caches
# cold. A profile lets clang lay that code out together. `make profile` records a new one; a
# function that has changed since is compiled as if there were none.
set(WARMROUTE_PROFILE use CACHE STRING "use, record or off")
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT CMAKE_BUILD_TYPE STREQUAL "Release"
   OR WARMROUTE_SANITIZE)
  return()
endif()

# Otherwise the profile knows a private function by the path of the build folder.
set(portable_names "SHELL:-mllvm -static-func-full-module-prefix=false")
if(WARMROUTE_PROFILE STREQUAL "record")
  add_compile_options(-fprofile-generate "${portable_names}")
  add_link_options(-fprofile-generate)
elseif(WARMROUTE_PROFILE STREQUAL "use")
  # Named by its content, so that a new profile rebuilds everything.
  set(profile "${CMAKE_CURRENT_LIST_DIR}/warmroute.profdata")
  file(MD5 "${profile}" digest)
  configure_file("${profile}" "${digest}.profdata" COPYONLY)
  add_compile_options("-fprofile-use=${CMAKE_BINARY_DIR}/${digest}.profdata" "${portable_names}"
                      -Wno-backend-plugin -Wno-profile-instr-unprofiled)
  # Moves the branches that never ran out of the hot functions, and orders the rest for the cache.
  add_compile_options(-fsplit-machine-functions "SHELL:-mllvm -enable-ext-tsp-block-placement")
  add_link_options(-Wl,-z,keep-text-section-prefix)
endif()
