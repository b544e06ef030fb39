find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)
warmroute_library(protocol PUBLIC warmroute_json
                  PRIVATE simdjson::simdjson ZLIB::ZLIB PkgConfig::libzstd)
