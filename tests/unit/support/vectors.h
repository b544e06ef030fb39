#pragma once

#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

namespace warmroute {

using Json = nlohmann::json;

inline Json load_vectors(const std::string& name) {
  return Json::parse(std::ifstream("vectors/" + name + ".json"));
}

inline std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

inline std::string to_msgpack(const Json& value) {
  std::string bytes;
  Json::to_msgpack(value, bytes);
  return bytes;
}

}  // namespace warmroute
