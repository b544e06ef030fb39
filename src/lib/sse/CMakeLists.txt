warmroute_library(sse PUBLIC warmroute_base)
