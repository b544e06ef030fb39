find_package(simdjson REQUIRED)
warmroute_library(json PUBLIC warmroute_base PRIVATE simdjson::simdjson)
