#pragma once

#include <unordered_map>
#include <vector>

#include "fleet/candidates.h"
#include "placement/settings.h"

namespace warmroute::automatic {

// A set of candidates, by the parts that they can take in a request.
struct Roles {
  // Engines of one kind, which can hand a prompt over to each other.
  struct Team {
    Candidates prefill;
    Candidates decode;
    bool splits_everything = false;  // they serve no request whole, and split any
  };

  Candidates whole;  // prefill engines are among them only if nothing else could answer
  std::vector<Team> teams;
  bool has_prefill_engines = false;
};

// Remembers the roles of the latest sets of candidates.
class RoleCache {
 public:
  explicit RoleCache(PolicySettings settings) : settings_(std::move(settings)) {}

  void turn_to(const Candidates& candidates);
  // Of the candidates last turned to. Null if any of them may serve any request whole, and none is
  // better split.
  const Roles* roles() const { return roles_; }

 private:
  const PolicySettings settings_;
  std::unordered_map<uint64_t, std::optional<Roles>> by_key_;
  std::optional<uint64_t> key_;
  const Roles* roles_ = nullptr;
};

}  // namespace warmroute::automatic
