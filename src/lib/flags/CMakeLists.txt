warmroute_library(flags PUBLIC warmroute_base)
