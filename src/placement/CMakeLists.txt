find_package(absl REQUIRED)
find_package(OpenSSL REQUIRED)
warmroute_library(placement PUBLIC warmroute_cache_index warmroute_protocol absl::flat_hash_map
                  PRIVATE OpenSSL::Crypto)
