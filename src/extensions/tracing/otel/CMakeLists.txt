find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
pkg_check_modules(libnghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
warmroute_library(otel PUBLIC warmroute_spans
                  PRIVATE OpenSSL::SSL PkgConfig::libnghttp2 ZLIB::ZLIB)
target_include_directories(warmroute_otel SYSTEM PRIVATE "${PROTOZERO_INCLUDE_DIR}")
