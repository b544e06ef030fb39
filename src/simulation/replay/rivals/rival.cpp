#include "simulation/replay/rivals/rival.h"

#include <utility>

namespace warmroute::replay {

class Rival::QueuedPrefill : public Flight {
 public:
  QueuedPrefill(Rival& rival, EngineSlot slot, double tokens)
      : rival_(rival), slot_(slot), tokens_(tokens) {
    rival_.queued_[slot_] += tokens_;
  }

  void first_output(TimePoint /*now*/) override {
    rival_.queued_[slot_] -= std::exchange(tokens_, 0);
  }
  void finish(const Completion& /*completion*/, TimePoint now) override { first_output(now); }

 private:
  Rival& rival_;
  EngineSlot slot_;
  double tokens_;
};

std::unique_ptr<Flight> Rival::commit(const Query& query, const Decision& decision) {
  const Engine& engine = *query.candidates[decision.engine].engine;
  ties_.move_past(query.candidates, decision.engine);
  if (engine.slot >= queued_.size()) queued_.resize(engine.slot + 1);
  return std::make_unique<QueuedPrefill>(*this, engine.slot, uncached(query.facts, engine));
}

}  // namespace warmroute::replay
