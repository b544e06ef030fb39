#include "discovery/kubernetes/engine_tracker.h"

#include <algorithm>

#include "discovery/keyed_tasks.h"
#include "discovery/latest_models.h"
#include "engines/dialect.h"
#include "lib/base/backoff.h"
#include "lib/base/uuid.h"
#include "lib/telemetry/log.h"

namespace warmroute::kubernetes {
namespace {

using namespace std::chrono_literals;

// A publish costs time in proportion to the fleet, so a burst of events shares one.
constexpr Duration kPublishInterval = 50ms;
constexpr Duration kLongestHold = 1s;

// Waking the loop costs more than a call does, so a large fleet is asked in a few batches.
TimePoint next_refresh(std::string_view name, Duration interval) {
  constexpr int kBatches = 25;
  Duration tick = std::max(interval / kBatches, Duration(1));
  TimePoint turn = next_turn(name, interval);
  return turn + tick - turn.time_since_epoch() % tick;
}

}  // namespace

struct EngineTracker::Tracked {
  Target target;
  std::string engine_id;
  std::vector<ServedModel> models;
  EngineTraits traits;
  LatestModels latest;
  bool asleep = false;
  bool may_sleep = true;  // false once the engine has shown that it has no such route
  bool awaited = false;
  bool wants_refresh = false;
  Wakeup wakeup;
  Cancellation gone;
};

EngineTracker::EngineTracker(const KubernetesSettings& settings, const DiscoverySettings& common,
                             Fleet& fleet, const EngineAccess& access)
    : settings_(settings),
      expected_models_(common.expected_models),
      dialect_(common.dialect),
      fleet_(fleet),
      access_(access) {}

Task<> EngineTracker::run(Cancellation& stop) {
  SharedSnapshot before = fleet_.snapshot();
  for (const Member& member : before->members) inherited_.emplace(member.spec->url, member.spec);
  before.reset();
  if (!inherited_.empty()) hold_until_ = kNever;

  while (!stop.cancelled()) {
    bool holding = is_still_listing() && Clock::now() < hold_until_;
    if (!changed_ || holding) {
      co_await publisher_.wait(holding ? hold_until_ : kNever, &stop);
      continue;
    }
    changed_ = false;
    fleet_.set_membership(membership());
    co_await sleep_for(kPublishInterval, &stop);
  }
  for (const auto& [name, tracked] : tracked_) tracked->gone.cancel();
  co_await followers_.join();
}

void EngineTracker::track(Target target) {
  if (auto known = tracked_.find(target.name); known != tracked_.end()) {
    Tracked& tracked = *known->second;
    if (tracked.target.uid == target.uid && tracked.target.url == target.url) {
      if (tracked.target.label != target.label || tracked.target.role != target.role)
        mark_changed();
      tracked.target = std::move(target);
      tracked.wants_refresh = true;
      tracked.wakeup.notify();
      return;
    }
    forget(target.name);
  }
  auto tracked = std::make_shared<Tracked>();
  if (auto earlier = inherited_.find(target.url); earlier != inherited_.end()) {
    tracked->models = earlier->second->models;
    tracked->traits = earlier->second->traits;
  }
  tracked->engine_id = uuid_of_name(target.name);
  tracked->target = std::move(target);
  tracked->awaited = !listed_;
  awaited_ += tracked->awaited ? 1 : 0;
  tracked_.emplace(tracked->target.name, tracked);
  followers_.spawn(follow(std::move(tracked)));
}

void EngineTracker::forget(const std::string& name) {
  auto entry = tracked_.extract(name);
  if (entry.empty()) return;
  stop_awaiting(*entry.mapped());
  entry.mapped()->gone.cancel();
  mark_changed();
}

const Target* EngineTracker::find(const std::string& name) const {
  const auto known = tracked_.find(name);
  return known == tracked_.end() ? nullptr : &known->second->target;
}

void EngineTracker::set_pool_rules(PoolRules rules) {
  pool_rules_ = std::move(rules);
  mark_changed();
}

void EngineTracker::note_listed() {
  if (std::exchange(listed_, true)) return;
  inherited_.clear();
  hold_until_ = std::min(hold_until_, Clock::now() + kLongestHold);
  mark_changed();
}

void EngineTracker::on_models_listed(EngineSpec member, std::vector<ServedModel> models,
                                     TimePoint asked_at) {
  const auto known = tracked_.find(member.name);
  if (known != tracked_.end() && known->second->target.url == member.url) {
    take_description(*known->second, {std::move(models), known->second->traits}, asked_at);
    models = known->second->models;
  }
  const std::string label = member.models.empty() ? "" : member.models.front().label;
  for (ServedModel& model : models) model.label = label;
  member.models = std::move(models);
  fleet_.set_models(member.url, member.models);
  // Just after a reload, the engine may not be tracked yet.
  if (auto earlier = inherited_.find(member.url); earlier != inherited_.end()) {
    earlier->second = std::make_shared<const EngineSpec>(std::move(member));
  }
}

Task<> EngineTracker::follow(std::shared_ptr<Tracked> tracked) {
  const Target& target = tracked->target;
  Duration interval = settings_.refresh_interval;
  Backoff backoff(std::min<Duration>(200ms, interval), interval);
  bool was_answering = true;
  while (true) {
    Result<> answered = co_await refresh(*tracked);
    if (tracked->gone.cancelled()) co_return;
    stop_awaiting(*tracked);
    if (answered) {
      backoff.reset();
    } else if (was_answering) {
      log::warning("Cannot list the models of {} at {}: {}. It will be asked again", target.name,
                   target.url, answered.error());
    }
    was_answering = answered.has_value();

    if (!tracked->wants_refresh) {
      TimePoint next =
          answered ? next_refresh(target.name, interval) : Clock::now() + backoff.next();
      co_await tracked->wakeup.wait(next, &tracked->gone);
      if (tracked->gone.cancelled()) co_return;
    }
    // The engine may have restarted with other flags.
    tracked->may_sleep |= std::exchange(tracked->wants_refresh, false) || !answered;
  }
}

// A failure keeps the models last seen: a busy engine may be slow to answer, and its readiness is
// for Kubernetes to judge.
Task<Result<>> EngineTracker::refresh(Tracked& tracked) {
  const TimePoint asked_at = Clock::now();
  auto engine = co_await describe_engine(
      {access_, tracked.target.url, settings_.engine_timeout, tracked.gone}, dialect_,
      tracked.traits);
  if (!engine) co_return fail(engine.error());
  if (tracked.may_sleep && !co_await refresh_sleep_state(tracked) && co_await is_router(tracked)) {
    if (!std::exchange(tracked.models, {}).empty()) mark_changed();
    co_return fail("it is another router, which --k8s-label-selector should leave out");
  }
  take_description(tracked, std::move(*engine), asked_at);
  co_return {};
}

void EngineTracker::take_description(Tracked& tracked, EngineDescription engine,
                                     TimePoint asked_at) {
  if (!tracked.latest.accept(asked_at) ||
      (engine.models == tracked.models && engine.traits == tracked.traits)) {
    return;
  }
  tracked.models = std::move(engine.models);
  tracked.traits = std::move(engine.traits);
  mark_changed();
}

Task<bool> EngineTracker::refresh_sleep_state(Tracked& tracked) {
  SharedSnapshot asked_under = fleet_.snapshot();
  auto answer = co_await fetch_is_sleeping(access_, tracked.target.url, settings_.engine_timeout,
                                           tracked.gone);
  if (!answer || tracked.gone.cancelled()) co_return false;
  tracked.may_sleep = answer->has_value();
  tracked.asleep = answer->value_or(false);
  // Record the answer only if it differs from the state at the time of asking. Otherwise it could
  // undo a change that a sleep route has made since.
  const Member* member = asked_under->find_engine(tracked.engine_id);
  if (member == nullptr || member->asleep != tracked.asleep) {
    fleet_.set_asleep(tracked.target.url, tracked.asleep);
  }
  co_return true;
}

// A router lists models as an engine does, and two would forward to each other without end. Both
// this router and the Python one refuse /is_sleeping without an engine id.
Task<bool> EngineTracker::is_router(Tracked& tracked) {
  auto reply = co_await access_.client.fetch(
      access_.request(tracked.target.url, "/is_sleeping", settings_.engine_timeout, tracked.gone));
  co_return reply && reply->head.status == 400 &&
      reply->body.find(kMissingEngineId) != std::string::npos;
}

void EngineTracker::stop_awaiting(Tracked& tracked) {
  if (std::exchange(tracked.awaited, false) && --awaited_ == 0) mark_changed();
}

void EngineTracker::mark_changed() {
  changed_ = true;
  publisher_.notify();
}

Membership EngineTracker::membership() const {
  // An IP can pass to a new pod before the old one is reported gone. The younger one owns it.
  std::unordered_map<std::string_view, const Tracked*> owners;
  for (const auto& [name, tracked] : tracked_) {
    const Tracked*& owner = owners[tracked->target.url];
    if (owner == nullptr || owner->target.created_at < tracked->target.created_at) {
      owner = tracked.get();
    }
  }
  Membership membership;
  membership.declared_models = expected_models_;
  membership.pool_rules = pool_rules_;
  membership.still_listing = is_still_listing();
  for (const auto& [name, tracked] : tracked_) {
    if (tracked->models.empty() || owners[tracked->target.url] != tracked.get()) continue;
    EngineSpec& spec = membership.engines.emplace_back();
    spec.url = tracked->target.url;
    spec.name = name;
    spec.models = tracked->models;
    spec.traits = tracked->traits;
    spec.role = tracked->target.role;
    for (ServedModel& model : spec.models) model.label = tracked->target.label;
    if (tracked->asleep) membership.joining_asleep.push_back(spec.url);
  }
  return membership;
}

}  // namespace warmroute::kubernetes
