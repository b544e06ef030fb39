pkg_check_modules(libzmq REQUIRED IMPORTED_TARGET libzmq)
warmroute_tests(engines warmroute_engines warmroute_msgpack PkgConfig::libzmq)
