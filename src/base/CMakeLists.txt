find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
warmroute_library(base PUBLIC fmt::fmt Threads::Threads PRIVATE PkgConfig::libuv OpenSSL::Crypto)
if(WARMROUTE_SANITIZE)
  target_compile_definitions(warmroute_base PRIVATE WARMROUTE_SANITIZED)
endif()
set_source_files_properties(version.cpp PROPERTIES
                            COMPILE_DEFINITIONS WARMROUTE_VERSION="${PROJECT_VERSION}")
