#include "lib/msgpack/from_json.h"

#include <nlohmann/json.hpp>

namespace warmroute::msgpack {

std::optional<std::string> from_json(std::string_view json) {
  // The encoder recurses.
  constexpr int kDeepest = 16;
  bool too_deep = false;
  auto limit_depth = [&](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
    too_deep |= depth > kDeepest;
    return !too_deep;
  };
  auto value = nlohmann::json::parse(json, limit_depth, /*allow_exceptions=*/false);
  if (too_deep || value.is_discarded()) return std::nullopt;
  std::string bytes;
  nlohmann::json::to_msgpack(value, bytes);
  return bytes;
}

}  // namespace warmroute::msgpack
