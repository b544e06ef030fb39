find_package(OpenSSL REQUIRED)
warmroute_library(access PUBLIC warmroute_server PRIVATE warmroute_config_file warmroute_flags
                  warmroute_sqlite OpenSSL::Crypto)
