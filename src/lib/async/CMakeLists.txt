pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
warmroute_library(async PUBLIC warmroute_base PRIVATE PkgConfig::libuv)
