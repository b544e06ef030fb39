find_package(ZLIB REQUIRED)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)
warmroute_tests(protocol warmroute_protocol ZLIB::ZLIB PkgConfig::libzstd)
