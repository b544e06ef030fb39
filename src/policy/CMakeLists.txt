find_package(OpenSSL REQUIRED)
warmroute_library(policy PUBLIC warmroute_fleet warmroute_request PRIVATE OpenSSL::Crypto)
