#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "fleet/snapshot.h"

namespace warmroute::lmcache {

// Finds the engine that an LMCache instance belongs to.
class EngineDirectory {
 public:
  using Members = std::vector<const Member*>;

  EngineDirectory() = default;
  explicit EngineDirectory(SharedSnapshot snapshot);

  // By --static-lmcache-instances or the pod's name, then by IP. Several mean that it is unclear.
  Members engines_of(std::string_view instance_id, std::string_view ip) const;
  bool knows_instance(std::string_view id) const { return by_instance_.contains(id); }
  bool has_engine_at(std::string_view ip) const { return by_host_.contains(ip); }

 private:
  SharedSnapshot snapshot_;
  std::unordered_map<std::string_view, Members> by_instance_;
  std::unordered_map<std::string_view, Members> by_host_;
};

bool is_at(const Member& member, std::string_view ip);

}  // namespace warmroute::lmcache
