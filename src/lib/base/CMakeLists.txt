find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
warmroute_library(base PUBLIC fmt::fmt Threads::Threads PRIVATE OpenSSL::Crypto)
set_source_files_properties(version.cpp PROPERTIES
                            COMPILE_DEFINITIONS WARMROUTE_VERSION="${PROJECT_VERSION}")
