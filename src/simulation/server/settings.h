#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/clock.h"
#include "simulation/engine_model/profile.h"

namespace warmroute::sim {

enum class EventEncoding { map, array };

// Each data-parallel rank adds its number to both ports. A port of 0 takes any that is free.
struct EventSettings {
  std::optional<uint16_t> port;
  std::optional<uint16_t> replay_port;
  EventEncoding encoding = EventEncoding::map;
  std::string topic;
  size_t replay_batches = 10'000;
};

// Addresses are HOST:PORT.
struct WorkerSettings {
  std::string pull_address;   // empty: there is no LMCache worker
  std::string reply_address;  // empty: register as LMCache 0.3 does, without a reply
  std::string instance_id;    // empty: made from the engine's address
  uint32_t chunk_tokens = 256;
  Duration heartbeat_period = std::chrono::seconds(10);
};

struct EngineSettings {
  std::string host = "127.0.0.1";
  uint16_t port = 8000;
  std::vector<std::string> models;  // at least one
  EngineProfile profile;            // of each rank
  uint32_t max_model_len = 262'144;
  uint32_t ranks = 1;
  std::string api_key;
  Duration keep_alive = std::chrono::seconds(5);
  Duration sse_keep_alive_interval{};  // zero: no comments
  Duration shutdown_timeout = std::chrono::seconds(10);
  EventSettings events;
  WorkerSettings lmcache;
};

}  // namespace warmroute::sim
