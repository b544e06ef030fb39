find_package(absl REQUIRED)
pkg_check_modules(libzmq REQUIRED IMPORTED_TARGET libzmq)
warmroute_library(feeds PUBLIC warmroute_kv
                  PRIVATE warmroute_msgpack absl::flat_hash_set PkgConfig::libzmq)
