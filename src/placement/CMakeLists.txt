find_package(OpenSSL REQUIRED)
warmroute_library(placement PUBLIC warmroute_cache_index warmroute_protocol PRIVATE OpenSSL::Crypto)
