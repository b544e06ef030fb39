#include "discovery/health/ejector.h"

#include <algorithm>

#include "engines/dialect.h"
#include "lib/base/backoff.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstProbeDelay = 500ms;
constexpr Duration kLongestProbeDelay = 4s;
constexpr Duration kProbeTimeout = 5s;

// An adapter that only this engine has does not keep it in: the fleet still offers an ejected
// engine for a model that has no other.
bool is_last_of_a_model(const Snapshot& fleet, const Member& member) {
  return std::ranges::any_of(member.spec->models, [&](const ServedModel& model) {
    // Where labels are roles, an engine of another role cannot stand in.
    const Candidate own{.label = model.label, .role = member.spec->role_in_splits()};
    auto can_stand_in = [&](const Candidate& other) {
      return other.engine != member.engine && other.stands_in_for(own) &&
             !fleet.find_engine(other.engine->id)->ejected;
    };
    return model.parent.empty() &&
           std::ranges::none_of(*fleet.find_model(model.name)->candidates, can_stand_in);
  });
}

}  // namespace

void Ejector::look() {
  const SharedSnapshot before = fleet_.snapshot();
  for (const Member& member : before->members) {
    const Engine& engine = *member.engine;
    if (member.asleep) continue;
    const auto ejection = engine.health.ejection();
    const bool is_last = ejection && is_last_of_a_model(*fleet_.snapshot(), member);
    const bool is_new = ejection && probed_.insert(engine.serial).second;
    if (is_last && (is_new || member.ejected)) {
      log::warning("Engine {} stays in as the last of its model, though {}", engine.url,
                   ejection->cause);
      fleet_.set_ejected(engine.url, false);
    } else if (!ejection && member.ejected) {
      log::info("Engine {} answers again and is back in service", engine.url);
      fleet_.set_ejected(engine.url, false);
    } else if (ejection && !member.ejected && !is_last) {
      log::warning("Engine {} is ejected: {}", engine.url, ejection->cause);
      ejections_.add();
      fleet_.set_ejected(engine.url, true);
    }
    if (is_new) probes_.spawn(probe_back_in(member.engine));
  }
}

// Probes prove nothing while they all succeed. One that follows a failure shows a new start.
Task<> Ejector::probe_back_in(std::shared_ptr<Engine> engine) {
  Cancellation& stop = probes_.cancellation();
  auto is_out = [&] {
    const SharedSnapshot fleet = fleet_.snapshot();
    const Member* member = fleet->find_engine(engine->id);
    return member != nullptr && member->engine == engine && engine->health.ejection();
  };
  bool was_down = false;
  Backoff delays(kFirstProbeDelay, kLongestProbeDelay);
  while (co_await sleep_for(delays.next(), &stop) && is_out()) {
    was_down |= engine->health.ejection().value_or(EngineHealth::Ejection()).is_unreachable;
    auto reply = co_await access_.client.fetch(
        access_.request(engine->url, dialect_of(*engine).health_path(), kProbeTimeout, stop));
    // A server without the route has answered all the same. vLLM gives 503 when its core is dead.
    const bool answers = reply && (reply->head.status < 500 || reply->head.status == 501);
    engine->health.allow_trials(reply.has_value());
    if (answers && was_down) engine->health.restore(Clock::now());
    was_down = !answers;
  }
  engine->health.allow_trials(true);
  probed_.erase(engine->serial);
}

void Ejector::write_metrics(MetricsWriter& out) const {
  SharedSnapshot fleet = fleet_.snapshot();
  out.counter("warmroute_ejections_total", "Times that an engine was taken out of service.")
      .sample({}, ejections_);
  out.gauge("warmroute_engines_ejected", "Engines that are out of service now.")
      .sample({}, static_cast<double>(std::ranges::count(fleet->members, true, &Member::ejected)));
  auto is_resting = [](const Member& member) {
    return !member.ejected && !member.asleep && !member.engine->health.is_available();
  };
  out.gauge("warmroute_engines_resting", "Engines that are passed over but not ejected.")
      .sample({}, static_cast<double>(std::ranges::count_if(fleet->members, is_resting)));
}

}  // namespace warmroute
