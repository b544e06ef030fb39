find_package(simdjson REQUIRED)
warmroute_library(replay PUBLIC warmroute_placement warmroute_engine_model
                  PRIVATE warmroute_proxy warmroute_flags warmroute_cache_index simdjson::simdjson)
