#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace warmroute {

// A port of 0 is any free one.
struct PickerSettings {
  std::optional<uint16_t> grpc_port;  // the picker is on if it has one
  std::optional<uint16_t> health_port;
  std::optional<uint16_t> metrics_port;
  bool uses_tls = true;
  std::string certificate_folder;
  uint32_t fallback_endpoints = 0;
  bool ignores_subset = false;
};

}  // namespace warmroute
