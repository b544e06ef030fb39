warmroute_library(model PUBLIC warmroute_base)
