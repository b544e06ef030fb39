#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "cache_index/settings.h"
#include "fleet/traits.h"
#include "lib/base/clock.h"

namespace warmroute {

// vLLM's kv_connector, which its engines do not publish.
enum class KvConnector { nixl, mooncake, shared_cache };

struct DialectSettings {
  std::optional<EngineKind> kind;  // if not recognised from each engine's model cards
  KvConnector connector = KvConnector::nixl;
  uint16_t mooncake_port = 8998;

  bool operator==(const DialectSettings&) const = default;
};

struct KvEventSettings {
  bool asks_engines = true;  // for the addresses that no flag gives
  std::optional<uint16_t> port;
  std::optional<uint16_t> replay_port;
};

// A port of 0 means any free one.
struct LmcacheSettings {
  bool asked_for = false;  // one of its flags was given
  uint16_t controller_port = 9000;
  std::optional<uint16_t> reply_port;
  std::optional<uint16_t> heartbeat_port;
  std::string advertised_host;
  Duration health_check_interval = std::chrono::seconds(5);
  Duration worker_timeout = std::chrono::seconds(30);
};

struct KvSettings {
  KvIndexSettings index;
  KvEventSettings events;
  LmcacheSettings lmcache;
};

}  // namespace warmroute
