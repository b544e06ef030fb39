find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
warmroute_library(config_file PUBLIC warmroute_base
                  PRIVATE warmroute_json yaml-cpp nlohmann_json::nlohmann_json)
