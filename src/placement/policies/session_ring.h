#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "lib/base/string_map.h"
#include "placement/decision_trace.h"
#include "placement/policies/load.h"
#include "placement/policy.h"

namespace warmroute {

// The consistent hash of the Python router (uhashring's default, which is not ketama), so that a
// migration moves no session: each URL has 160 points at MD5("<url>-<i>"), and an id goes to the
// first point above its own MD5.
class SessionRing {
 public:
  size_t choose(std::string_view session_id, const Candidates& candidates);

 private:
  struct Point {
    uint64_t position;  // the first half of the MD5
    uint32_t member;
  };

  void follow(const Candidates& candidates);
  void add_points(std::vector<Point> added);
  void drop_absent_members();

  // Members that are not candidates stay on the ring and are stepped over, which gives the same
  // answers. So a failover or a failed health check costs no rebuilding.
  std::vector<Point> points_;
  StringMap<uint32_t> member_by_url_;
  std::vector<uint32_t> candidate_by_member_;
  std::optional<uint64_t> candidates_key_;
};

// The ring for a request with a session id, and the least loaded engine for one without.
class SessionFallback {
 public:
  Decision choose(const RequestFacts& facts, const Candidates& candidates) {
    if (facts.session_id) return {ring_.choose(*facts.session_id, candidates), "session"};
    const Rewind rewind(facts, least_loaded_);
    return {least_loaded_.choose(candidates), "least_loaded"};
  }

 private:
  SessionRing ring_;
  LeastLoaded least_loaded_;
};

}  // namespace warmroute
