#include "extensions/replicas/replica.h"

#include <utility>

#include "lib/telemetry/log.h"

namespace warmroute::replicas {
namespace {

using enum Update::Occasion;

// Anything beyond this limit waits for the next update.
constexpr size_t kMaxRecordsSent = 1000;
constexpr size_t kMaxLevelsSent = 20'000;
constexpr Duration kWarnEvery = std::chrono::minutes(1);

}  // namespace

Replica::Replica(ReplicaId id, std::shared_ptr<LoadBoards> boards, ResponseOwners& owners,
                 std::shared_ptr<KeyRates> rates)
    : id_(id), owners_(owners), rates_(std::move(rates)), load_(id, std::move(boards)) {
  owners_.share();
  if (rates_) rates_->share();
}

void Replica::join() {
  // Events from before the connection are stale, so they are dropped. The levels replace them.
  load_.collect({});
  if (rates_) rates_->take_unsent(SIZE_MAX);
  load_.send_all();
  is_joining_ = owes_levels_ = true;
}

TimePoint Replica::next_update(TimePoint now, Duration since_1970) {
  load_.set_epoch(now - since_1970);
  return load_.next_collection(now);
}

void Replica::go_alone(TimePoint now) {
  load_.forget_silent(kNever, now);
  peers_ = 0;
}

Update Replica::compose(TimePoint now) {
  if (const size_t silent = load_.forget_silent(now - LoadExchange::kPeerLifetime, now)) {
    log::warning("Replicas that fell silent, and whose load no longer counts: {}", silent);
    expired_.add(silent);
    peers_ = load_.peer_count();
  }
  Update update{id_, std::exchange(is_joining_, false) ? joining : routine, load_.collect(now),
                owners_.take_unsent(kMaxRecordsSent)};
  if (!rates_) return update;
  update.spent = rates_->take_unsent(kMaxRecordsSent);
  if (std::exchange(owes_levels_, false)) update.levels = rates_->levels(kMaxLevelsSent, now);
  return update;
}

bool Replica::apply(std::string_view bytes, TimePoint now) {
  Result<Update> update = decode_update(bytes);
  if (!update) {
    skip(update.error(), now);
    return false;
  }
  if (update->from == id_) return true;
  merge(std::move(*update), now);
  return false;
}

void Replica::merge(Update update, TimePoint now) {
  const bool is_newcomer = update.occasion == joining || !load_.knows(update.from);
  for (const EngineLoad& engine : update.load.engines) {
    if (!load_.has_engine(engine.engine_id)) unknown_engines_.add();
  }
  if (!load_.apply(update.from, std::move(update.load), now)) {
    return skip("it is from one replica too many", now);
  }
  if (is_newcomer) {
    load_.send_all();
    owes_levels_ = true;
  }
  for (const ResponseOwners::Entry& owner : update.owners) owners_.hear(owner);
  if (rates_) {
    for (const KeyRates::Spending& spending : update.spent) rates_->add(spending, now);
    for (const KeyRates::Spending& level : update.levels) rates_->raise_to(level, now);
  }
  if (update.occasion == leaving) load_.forget(update.from, now);
  applied_.add();
  if (peers_.exchange(load_.peer_count()) != load_.peer_count()) {
    log::info("Other replicas: {}", load_.peer_count());
  }
}

void Replica::skip(std::string_view cause, TimePoint now) {
  skipped_.add();
  if (now < warns_from_) return;
  warns_from_ = now + kWarnEvery;
  log::warning("Skipped a message from the state store: {}", cause);
}

void Replica::write_metrics(MetricsWriter& out) const {
  out.gauge("warmroute_replica_peers", "Other replicas whose load counts here.")
      .sample({}, static_cast<double>(peers_));
  out.counter("warmroute_replica_expired_total", "Other replicas that fell silent.")
      .sample({}, expired_);
  out.counter("warmroute_replica_bulletins_total", "Messages from other replicas.");
  out.sample({{"outcome", "heard"}}, applied_);
  out.sample({{"outcome", "skipped"}}, skipped_);
  out.counter("warmroute_replica_unknown_engines_total",
              "Reports of load on an engine that this replica does not list.")
      .sample({}, unknown_engines_);
}

}  // namespace warmroute::replicas
