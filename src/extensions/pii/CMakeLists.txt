find_library(RE2_LIBRARY re2 REQUIRED)
warmroute_library(pii PUBLIC warmroute_server PRIVATE ${RE2_LIBRARY})
