find_package(nlohmann_json REQUIRED)
warmroute_library(batches PUBLIC warmroute_server warmroute_sqlite
                  PRIVATE nlohmann_json::nlohmann_json)
