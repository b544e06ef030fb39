warmroute_library(tokenizer PUBLIC warmroute_curl warmroute_engines warmroute_flags warmroute_http
                  warmroute_protocol)

option(WARMROUTE_RUST "Tokenize in the router, which needs cargo" ON)
if(NOT WARMROUTE_RUST)
  target_compile_definitions(warmroute_tokenizer PUBLIC WARMROUTE_HAS_SHIM=0)
  return()
endif()

if(DEFINED ENV{XDG_CACHE_HOME})
  set(cache_home "$ENV{XDG_CACHE_HOME}")
else()
  set(cache_home "$ENV{HOME}/.cache")
endif()
set(WARMROUTE_CARGO_DIR "${cache_home}/warmroute/cargo" CACHE PATH "Where cargo builds")

set(oldest_cargo 1.90)
find_program(WARMROUTE_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
set(cargo_version 0)
if(WARMROUTE_CARGO)
  execute_process(COMMAND "${WARMROUTE_CARGO}" --version OUTPUT_VARIABLE cargo_says)
  string(REGEX MATCH "[0-9]+\\.[0-9]+" cargo_version "${cargo_says} 0.0")
endif()

if(cargo_version VERSION_LESS oldest_cargo)
  message(FATAL_ERROR
    "The tokenizers need cargo ${oldest_cargo} or later. "
    "On Debian 12, install cargo-web from the suite bookworm-security. With rustup, run "
    "`rustup update`. To tokenize through the engines instead, configure with "
    "`cmake -B build -G Ninja -DWARMROUTE_RUST=OFF`.")
endif()

file(GLOB shim_sources CONFIGURE_DEPENDS shim/Cargo.* shim/build.cmake shim/src/*.rs)
set(shim "${CMAKE_CURRENT_BINARY_DIR}/libwarmroute_shim.a")
add_custom_command(
  OUTPUT "${shim}"
  COMMAND "${CMAKE_COMMAND}" "-DCARGO=${WARMROUTE_CARGO}" "-DTARGET_DIR=${WARMROUTE_CARGO_DIR}"
          "-DCARGO_TARGET=${WARMROUTE_CARGO_TARGET}" "-DOUTPUT=${shim}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/shim/build.cmake"
  DEPENDS ${shim_sources}
  COMMENT "Building the tokenizer library with cargo")
add_custom_target(warmroute_shim_build DEPENDS "${shim}")
add_library(warmroute_shim STATIC IMPORTED GLOBAL)
set_target_properties(warmroute_shim PROPERTIES IMPORTED_LOCATION "${shim}"
                      INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS};Threads::Threads")
# Ninja finds the rule by the file's name, and then only linking waits for cargo.
if(NOT CMAKE_GENERATOR MATCHES Ninja)
  add_dependencies(warmroute_shim warmroute_shim_build)
endif()
target_link_libraries(warmroute_tokenizer PRIVATE warmroute_shim)
target_compile_definitions(warmroute_tokenizer PUBLIC WARMROUTE_HAS_SHIM=1)
