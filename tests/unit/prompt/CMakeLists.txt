find_package(nlohmann_json REQUIRED)
warmroute_tests(prompt warmroute_prompt nlohmann_json::nlohmann_json)
