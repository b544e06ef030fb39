#pragma once

#include <memory>

#include "fleet/snapshot.h"
#include "proxy/outcome.h"

namespace warmroute {

// Passes the verdicts on one request's attempts to the engines' health.
//
// A failed connection or an empty abort is the engine's fault for certain. A 5xx or an error event
// may be the request's, so it only makes the engine a suspect. The next attempt settles it: if that
// one is served the suspect is to blame, and if it fails too the request is. It reads no clock.
class Blame {
 public:
  // An attempt has begun to answer.
  void on_output(Engine& engine, TimePoint started_at, TimePoint now);
  void on_end(const Outcome& outcome, TimePoint now);

  bool has_suspect() const { return suspect_ != nullptr; }
  // One of these ends a request that failed. The first is for one that no other engine was allowed
  // to try. Its suspect is to blame only if another engine of `model` has been serving meanwhile.
  void settle_by_peers(const FleetModel& model, TimePoint now);
  void clear_suspect(TimePoint now);

 private:
  void confirm_suspect(TimePoint now);

  std::shared_ptr<Engine> suspect_;
  EngineHealth::Run run_ = 0;
  bool is_request_at_fault_ = false;
};

}  // namespace warmroute
