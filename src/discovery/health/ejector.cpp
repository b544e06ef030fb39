#include "discovery/health/ejector.h"

#include <algorithm>

#include "lib/base/backoff.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstProbeDelay = 500ms;
constexpr Duration kLongestProbeDelay = 4s;
constexpr Duration kProbeTimeout = 5s;

const Member* member_of(const Snapshot& fleet, const Engine& engine) {
  const Member* member = fleet.find_engine(engine.id);
  return member != nullptr && member->engine.get() == &engine ? member : nullptr;
}

// An adapter that only this engine has does not keep it in: the fleet still offers an ejected
// engine for a model that has no other.
bool is_last_of_a_model(const Snapshot& fleet, const Member& member) {
  return std::ranges::any_of(member.spec->models, [&](const ServedModel& model) {
    const Candidates& candidates = *fleet.find_model(model.name)->candidates;
    // Where labels are roles, an engine of another role cannot stand in.
    auto shares_role = [&](const Candidate& other) {
      return other.engine != member.engine && other.label == model.label;
    };
    return model.parent.empty() && candidates.in_slot(member.engine->slot) != nullptr &&
           std::ranges::none_of(candidates, shares_role);
  });
}

}  // namespace

void Ejector::report_failure(const Engine& engine) {
  uint32_t threshold = threshold_;
  std::atomic<uint32_t>& failures = failures_of(engine);
  if (threshold == 0 || failures.fetch_add(1, std::memory_order_relaxed) + 1 < threshold) return;
  failures.store(0, std::memory_order_relaxed);
  control_loop_->post([weak = std::weak_ptr(self_), failed = engine.shared_from_this()] {
    if (auto self = weak.lock()) (*self)->eject(failed);
  });
}

void Ejector::eject(const std::shared_ptr<const Engine>& engine) {
  SharedSnapshot fleet = fleet_.snapshot();
  const Member* member = member_of(*fleet, *engine);
  if (probes_.cancellation().cancelled() || member == nullptr || member->ejected) return;
  if (is_last_of_a_model(*fleet, *member)) return;
  log::warning("Engine {} is ejected: its connections keep failing", engine->url);
  ejections_.add();
  fleet_.set_ejected(engine->url, true);
  probes_.spawn(probe_back_in(engine));
}

Task<> Ejector::probe_back_in(std::shared_ptr<const Engine> engine) {
  Cancellation& stop = probes_.cancellation();
  auto is_out = [&] {
    SharedSnapshot fleet = fleet_.snapshot();
    const Member* member = member_of(*fleet, *engine);
    return member != nullptr && member->ejected;
  };
  Backoff delays(kFirstProbeDelay, kLongestProbeDelay);
  while (co_await sleep_for(delays.next(), &stop) && is_out()) {
    auto reply =
        co_await access_.client.fetch(access_.request(engine->url, "/health", kProbeTimeout, stop));
    // A server without the route has answered all the same. vLLM gives 503 when its core is dead.
    bool answers = reply && (reply->head.status < 500 || reply->head.status == 501);
    if (!answers || !is_out()) continue;
    log::info("Engine {} answers again and is back in service", engine->url);
    failures_of(*engine) = 0;
    fleet_.set_ejected(engine->url, false);
    break;
  }
}

void Ejector::write_metrics(MetricsWriter& out) const {
  SharedSnapshot fleet = fleet_.snapshot();
  out.counter("warmroute_ejections_total", "Times that an engine was taken out of service.")
      .sample({}, ejections_);
  out.gauge("warmroute_engines_ejected", "Engines that are out of service now.")
      .sample({}, static_cast<double>(std::ranges::count(fleet->members, true, &Member::ejected)));
}

}  // namespace warmroute
