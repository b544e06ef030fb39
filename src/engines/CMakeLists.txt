find_package(absl REQUIRED)
warmroute_library(engines PUBLIC warmroute_cache_index warmroute_http warmroute_json warmroute_protocol
                  warmroute_zmq
                  PRIVATE warmroute_msgpack absl::flat_hash_set)
