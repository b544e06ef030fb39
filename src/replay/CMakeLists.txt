find_package(simdjson REQUIRED)
warmroute_library(replay PUBLIC warmroute_policy warmroute_model
                  PRIVATE warmroute_flags warmroute_kv simdjson::simdjson)
