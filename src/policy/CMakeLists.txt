find_package(OpenSSL REQUIRED)
warmroute_library(policy PUBLIC warmroute_kv warmroute_request PRIVATE OpenSSL::Crypto)
