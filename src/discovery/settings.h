#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engines/settings.h"
#include "lib/base/clock.h"

namespace warmroute {

enum class DiscoveryMode { unset, static_list, kubernetes, external_only };

// Stands in kv_events or lmcache_instances for a backend that has no such feed.
inline constexpr std::string_view kNoFeed = "none";

// But for the aliases, each list is empty or has one item per backend.
struct StaticSettings {
  std::vector<std::string> backends;
  std::vector<std::string> models;  // empty: the engines are asked
  std::vector<std::string> model_types;
  std::vector<std::string> model_labels;
  std::vector<std::string> kv_events;
  std::vector<std::string> lmcache_instances;
  std::vector<std::string> engine_kinds;
  std::vector<std::string> mooncake_ports;
  std::vector<std::string> aliases;                      // "alias:model"
  Duration refresh_interval = std::chrono::seconds(10);  // zero: ask only until an engine answers

  bool operator==(const StaticSettings&) const = default;
};

struct HealthCheckSettings {
  bool enabled = false;
  Duration interval = std::chrono::seconds(60);
  Duration timeout = std::chrono::seconds(10);

  bool operator==(const HealthCheckSettings&) const = default;
};

struct DiscoverySettings {
  DiscoveryMode mode = DiscoveryMode::unset;
  StaticSettings static_list;
  std::vector<std::string> expected_models;
  DialectSettings dialect;
  HealthCheckSettings health_checks;
  Duration scrape_interval = std::chrono::seconds(30);
  uint32_t eject_after_failures = 3;  // zero: never eject

  bool operator==(const DiscoverySettings&) const = default;
};

}  // namespace warmroute
