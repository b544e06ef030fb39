pkg_check_modules(libzmq REQUIRED IMPORTED_TARGET libzmq)
warmroute_tests(feeds warmroute_feeds warmroute_msgpack PkgConfig::libzmq)
