find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
warmroute_library(config PUBLIC warmroute_flags warmroute_discovery warmroute_policy
                  PRIVATE warmroute_feeds warmroute_request yaml-cpp nlohmann_json::nlohmann_json)
