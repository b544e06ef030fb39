find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
pkg_check_modules(uuid REQUIRED IMPORTED_TARGET uuid)
warmroute_library(base PUBLIC fmt::fmt Threads::Threads
                  PRIVATE OpenSSL::Crypto Boost::url PkgConfig::uuid)
set_source_files_properties(version.cpp PROPERTIES
                            COMPILE_DEFINITIONS WARMROUTE_VERSION="${PROJECT_VERSION}")

# A sanitizer brings an allocator of its own.
if(NOT WARMROUTE_SANITIZE)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(warmroute_base PRIVATE PkgConfig::jemalloc)
endif()
