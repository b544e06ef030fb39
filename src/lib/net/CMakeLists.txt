find_package(OpenSSL REQUIRED)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
warmroute_library(net PUBLIC warmroute_telemetry PRIVATE OpenSSL::SSL PkgConfig::libuv)
