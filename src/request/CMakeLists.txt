find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)
warmroute_library(request PUBLIC warmroute_base
                  PRIVATE simdjson::simdjson ZLIB::ZLIB PkgConfig::libzstd)
