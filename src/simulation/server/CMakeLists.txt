warmroute_library(sim PUBLIC warmroute_engine_model warmroute_protocol warmroute_zmq
                  PRIVATE warmroute_flags warmroute_http warmroute_cache_index warmroute_msgpack)
