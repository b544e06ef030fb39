# Builds the shim in a target folder that checkouts share, and copies the library to OUTPUT.
#
# Cargo knows a local crate only by its name and its files' times, so it could take another
# checkout's build for this one's. A digest of the sources says whose build the folder holds.
file(MAKE_DIRECTORY "${TARGET_DIR}")
file(LOCK "${TARGET_DIR}/shim.lock")

file(GLOB sources "${CMAKE_CURRENT_LIST_DIR}/Cargo.*" "${CMAKE_CURRENT_LIST_DIR}/src/*.rs")
foreach(source IN LISTS sources)
  file(SHA256 "${source}" part)
  string(APPEND digest "${part}")
endforeach()

set(stamp "${TARGET_DIR}/shim${CARGO_TARGET}.digest")
set(options --quiet --locked --release --target-dir "${TARGET_DIR}"
            --manifest-path "${CMAKE_CURRENT_LIST_DIR}/Cargo.toml")
if(CARGO_TARGET)
  list(APPEND options --target "${CARGO_TARGET}")
endif()
if(EXISTS "${stamp}")
  file(READ "${stamp}" built)
endif()
set(library "${TARGET_DIR}/${CARGO_TARGET}/release/libwarmroute_shim.a")
if(NOT built STREQUAL digest OR NOT EXISTS "${library}")
  file(REMOVE "${stamp}")
  execute_process(COMMAND "${CARGO}" clean -p warmroute-shim ${options} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${CARGO}" build ${options} COMMAND_ERROR_IS_FATAL ANY)
  file(WRITE "${stamp}" "${digest}")
endif()
file(COPY_FILE "${library}" "${OUTPUT}")
