find_package(Boost 1.81 CONFIG REQUIRED)
pkg_check_modules(libnghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
warmroute_library(http PUBLIC warmroute_net PRIVATE Boost::headers PkgConfig::libnghttp2)
