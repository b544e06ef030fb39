pkg_check_modules(libzmq REQUIRED IMPORTED_TARGET libzmq)
warmroute_library(sim PUBLIC warmroute_engine_model warmroute_protocol
                  PRIVATE warmroute_flags warmroute_http warmroute_cache_index warmroute_msgpack
                          PkgConfig::libzmq)
