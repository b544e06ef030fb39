find_package(nlohmann_json REQUIRED)
warmroute_library(msgpack PRIVATE nlohmann_json::nlohmann_json)
