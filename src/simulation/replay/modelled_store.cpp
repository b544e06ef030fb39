#include "simulation/replay/modelled_store.h"

#include <algorithm>

namespace warmroute::replay {
namespace {

constexpr Duration kStoreDelay = std::chrono::milliseconds(2);

}  // namespace

ModelledStore::ModelledStore(std::span<const ModelledFleet::View> views) {
  for (const ModelledFleet::View& view : views) {
    const ReplicaId id = chain_hash(1, replicas_.size());
    replicas_.push_back({id, LoadExchange(id, view.load_boards)});
    replicas_.back().exchange.follow(*view.snapshot);
  }
}

// No load changes between two calls, so one update stands for all that were due.
void ModelledStore::advance(TimePoint now) {
  for (Replica& replica : replicas_) {
    const TimePoint due = replica.collects_at;
    if (due >= now) continue;
    replica.collects_at = replica.exchange.next_collection(now);
    Message message{due + kStoreDelay, replica.id, replica.exchange.collect(due)};
    if (message.update.empty()) continue;
    auto place = std::ranges::upper_bound(under_way_, message.arrives_at, {}, &Message::arrives_at);
    under_way_.insert(place, std::move(message));
  }
  for (; !under_way_.empty() && under_way_.front().arrives_at <= now; under_way_.pop_front()) {
    const auto& [arrives_at, from, update] = under_way_.front();
    for (Replica& replica : replicas_) {
      if (replica.id != from) replica.exchange.apply(from, update, arrives_at);
    }
  }
}

}  // namespace warmroute::replay
