find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)
warmroute_library(config_file PUBLIC warmroute_base
                  PRIVATE yaml-cpp nlohmann_json::nlohmann_json ${RE2_LIBRARY})
target_include_directories(warmroute_config_file SYSTEM PRIVATE "${RAPIDJSON_INCLUDE_DIR}")
