find_package(absl REQUIRED)
find_package(OpenSSL REQUIRED)
warmroute_library(cache_index PUBLIC warmroute_fleet
                  PRIVATE absl::flat_hash_map absl::inlined_vector OpenSSL::Crypto)
