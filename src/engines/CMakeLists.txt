find_package(absl REQUIRED)
pkg_check_modules(libzmq REQUIRED IMPORTED_TARGET libzmq)
warmroute_library(engines PUBLIC warmroute_cache_index warmroute_http warmroute_json
                  PRIVATE warmroute_msgpack absl::flat_hash_set PkgConfig::libzmq)
