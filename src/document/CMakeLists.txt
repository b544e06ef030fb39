find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
warmroute_library(document PUBLIC warmroute_base
                  PRIVATE warmroute_request yaml-cpp nlohmann_json::nlohmann_json)
