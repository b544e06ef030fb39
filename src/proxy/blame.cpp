#include "proxy/blame.h"

#include <algorithm>
#include <utility>

namespace warmroute {

void Blame::on_output(Engine& engine, TimePoint started_at, TimePoint now) {
  engine.health.on_output(started_at, now);
  confirm_suspects(now);
}

void Blame::on_end(const Outcome& outcome, TimePoint now) {
  if (!outcome.engine) return;
  EngineHealth& health = outcome.engine->health;
  if (outcome.succeeded()) {
    health.on_success(outcome.started_at, now);
    confirm_suspects(now);
  } else if (outcome.verdict == Verdict::busy) {
    health.on_busy(now);
  } else if (outcome.verdict != Verdict::engine_fault) {
    clear_suspects(now);
  } else if (outcome.symptom != Symptom::freeze) {
    const bool is_unreachable = outcome.has_fault(http::Fault::unreachable);
    const bool is_broken = is_unreachable || outcome.has_fault(http::Fault::disconnected);
    std::string cause = is_broken ? "its connections keep failing"
                                  : "its requests keep failing (" + describe_failure(outcome) + ")";
    const EngineHealth::Run run =
        health.on_fault({std::move(cause), is_unreachable}, outcome.has_output, now);
    if (is_unreachable) return health.confirm(run, now);
    suspects_.push_back({outcome.engine, run});
  }
}

void Blame::settle(const FleetModel& model, TimePoint now) {
  if (suspects_.size() != 1) return clear_suspects(now);
  const std::shared_ptr<Engine>& suspect = suspects_.front().engine;
  const TimePoint since = suspect->health.failing_since();
  auto has_served = [&](const Candidate& peer) {
    return peer.engine != suspect && peer.engine->health.last_success() >= since;
  };
  if (std::ranges::any_of(*model.candidates, has_served)) confirm_suspects(now);
}

void Blame::clear_suspects(TimePoint now) {
  for (const auto& [engine, run] : suspects_) engine->health.withdraw(run, now);
  suspects_.clear();
}

void Blame::confirm_suspects(TimePoint now) {
  for (const auto& [engine, run] : suspects_) engine->health.confirm(run, now);
  suspects_.clear();
}

}  // namespace warmroute
