find_package(Boost 1.81 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
warmroute_library(http PUBLIC warmroute_telemetry
                  PRIVATE Boost::headers OpenSSL::SSL PkgConfig::libuv)
