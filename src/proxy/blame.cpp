#include "proxy/blame.h"

#include <algorithm>
#include <utility>

namespace warmroute {

void Blame::on_output(Engine& engine, TimePoint started_at, TimePoint now) {
  engine.health.on_output(started_at, now);
  confirm_suspect(now);
}

void Blame::on_end(const Outcome& outcome, TimePoint now) {
  if (!outcome.engine) return;
  EngineHealth& health = outcome.engine->health;
  if (outcome.succeeded()) {
    health.on_success(outcome.started_at, now);
    confirm_suspect(now);
  } else if (outcome.verdict == Verdict::busy) {
    health.on_busy(now);
  } else if (outcome.verdict != Verdict::engine_fault) {
    clear_suspect(now);
  } else if (outcome.symptom != Symptom::freeze) {
    const bool is_unreachable = outcome.has_fault(http::Fault::unreachable);
    const bool is_broken = is_unreachable || outcome.has_fault(http::Fault::disconnected);
    std::string cause = is_broken ? "its connections keep failing"
                                  : "its requests keep failing (" + describe_failure(outcome) + ")";
    const bool is_certain = is_broken || outcome.symptom == Symptom::empty_abort;
    is_request_at_fault_ |= !is_certain && suspect_ != nullptr;
    const EngineHealth::Run run =
        health.on_fault({std::move(cause), is_unreachable}, outcome.has_output, now);
    if (is_certain) {
      health.confirm(run, now);
    } else if (is_request_at_fault_) {
      health.withdraw(run, now);
      clear_suspect(now);
    } else {
      suspect_ = outcome.engine;
      run_ = run;
    }
  }
}

void Blame::settle_by_peers(const FleetModel& model, TimePoint now) {
  if (!suspect_) return;
  const TimePoint since = suspect_->health.failing_since();
  auto has_served = [&](const Candidate& peer) {
    return peer.engine != suspect_ && peer.engine->health.last_success() >= since;
  };
  if (std::ranges::any_of(*model.candidates, has_served)) confirm_suspect(now);
}

void Blame::clear_suspect(TimePoint now) {
  if (suspect_) std::exchange(suspect_, nullptr)->health.withdraw(run_, now);
}

void Blame::confirm_suspect(TimePoint now) {
  if (suspect_) std::exchange(suspect_, nullptr)->health.confirm(run_, now);
}

}  // namespace warmroute
