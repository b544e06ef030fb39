pkg_check_modules(cppzmq REQUIRED IMPORTED_TARGET cppzmq libzmq)
warmroute_library(zmq PUBLIC warmroute_base PkgConfig::cppzmq)
