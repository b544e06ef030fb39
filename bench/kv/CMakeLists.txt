pkg_check_modules(libzmq REQUIRED IMPORTED_TARGET libzmq)
warmroute_benchmark(kv_index SOURCES kv_index.cpp
                    LIBRARIES warmroute_engines warmroute_msgpack PkgConfig::libzmq)
