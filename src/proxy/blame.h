#pragma once

#include <memory>
#include <vector>

#include "fleet/snapshot.h"
#include "proxy/outcome.h"

namespace warmroute {

// Passes the verdicts on one request's attempts to the engines' health.
//
// An engine that cannot be reached is at fault for certain. Any other fault may be the request's,
// so it only makes the engine a suspect. If a later attempt is served the suspects are to blame,
// and if several engines fail and none serves, the request is. It reads no clock.
class Blame {
 public:
  // An attempt has begun to answer.
  void on_output(Engine& engine, TimePoint started_at, TimePoint now);
  void on_end(const Outcome& outcome, TimePoint now);

  bool has_suspects() const { return !suspects_.empty(); }
  // One of these ends a request that failed. With the first, a lone suspect is to blame if another
  // engine of `model` has been serving meanwhile.
  void settle(const FleetModel& model, TimePoint now);
  void clear_suspects(TimePoint now);

 private:
  struct Suspect {
    std::shared_ptr<Engine> engine;
    EngineHealth::Run run;
  };

  void confirm_suspects(TimePoint now);

  std::vector<Suspect> suspects_;  // at most one for each attempt
};

}  // namespace warmroute
