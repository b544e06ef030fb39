find_package(ZLIB REQUIRED)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)
warmroute_tests(request warmroute_request ZLIB::ZLIB PkgConfig::libzstd)
