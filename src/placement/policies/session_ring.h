#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "placement/policies/rotation.h"
#include "placement/policy.h"

namespace warmroute {

// The consistent hash of the Python router (uhashring's default, which is not ketama), so that a
// migration moves no session: each URL has 160 points at MD5("<url>-<i>"), and an id goes to the
// first point above its own MD5.
class SessionRing {
 public:
  // Adds the candidates that are new. An engine stays on the ring until another takes its slot.
  void add(const Candidates& candidates);
  // The candidates must have been added. Other engines' points are skipped, which gives the same
  // answer as a ring of the candidates alone.
  size_t choose(std::string_view session_id, const Candidates& candidates) const;

 private:
  struct Point {
    uint64_t position;  // the first half of the MD5
    EngineSlot slot;
  };

  std::vector<Point> points_;
  std::vector<uint64_t> serial_by_slot_;
  uint64_t last_added_key_ = 0;
};

// Uses the ring for a request with a session id, and the least loaded engine for one without.
class SessionPolicy : public Policy {
 public:
  using Policy::Policy;

  void sync(const Query& query) override;
  Decision choose(const Query& query) const override;
  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override;

 private:
  SessionRing ring_;
  Rotation ties_;
};

}  // namespace warmroute
