#include "placement/auto/load_exchange.h"

#include <algorithm>
#include <utility>

namespace warmroute {

void LoadExchange::Entry::post(std::span<const FlightEvent> events, TimePoint now) const {
  PeerLoad sum;
  for (const auto& [peer, load] : peers) {
    sum.in_flight += load.in_flight;
    sum.level += load.level;
  }
  board->apply(sum.level, events, now);
  engine->set_peers_in_flight(sum.in_flight);
}

void LoadExchange::follow(const Snapshot& snapshot) {
  StringMap<Entry> earlier = std::exchange(entries_, {});
  for (const Member& member : snapshot.members) {
    const std::string& id = member.engine->id;
    auto stays = earlier.find(id);
    if (stays != earlier.end() && stays->second.engine == member.engine && !entries_.contains(id)) {
      entries_.insert(earlier.extract(stays));
    } else {
      entries_.try_emplace(id, Entry{member.engine, boards_->of(*member.engine)});
    }
  }
  // An engine may come back as the same object.
  for (auto& [id, left] : earlier) {
    left.peers.clear();
    left.post({}, {});
    left.board->set_slots({});
  }
}

LoadUpdate LoadExchange::collect(TimePoint now) {
  LoadUpdate update{.is_complete = now >= complete_at_};
  if (update.is_complete) complete_at_ = now + kCompleteEvery;
  std::vector<FlightEvent> events;
  for (auto& [id, entry] : entries_) {
    const LoadLevel level = entry.board->take_own(events);
    const uint32_t in_flight = entry.engine->own_in_flight();
    const bool has_changed = std::exchange(entry.sent_in_flight, in_flight) != in_flight;
    const auto placed = std::ranges::count(events, FlightEvent::Step::sent, &FlightEvent::step);
    if (placed > 0) crowding_.count_own(static_cast<double>(placed), now);
    if (has_changed || !events.empty() || (update.is_complete && in_flight > 0)) {
      update.engines.push_back({id, in_flight, level, std::exchange(events, {})});
    }
  }
  if (update.is_complete) post_slots();
  return update;
}

// Time slots go in the order of the replicas' ids.
void LoadExchange::post_slots() const {
  const auto rank = std::distance(received_at_.begin(), received_at_.lower_bound(self_));
  const auto count = static_cast<int64_t>(received_at_.empty() ? 0 : peer_count() + 1);
  const TimeSlots slots{epoch_ + rank * TimeSlots::kSpacing, count * TimeSlots::kSpacing,
                        crowding_.tokens()};
  for (const auto& [id, entry] : entries_) entry.board->set_slots(slots);
}

bool LoadExchange::apply(ReplicaId peer, LoadUpdate update, TimePoint now) {
  if (!knows(peer) && peer_count() == kMaxPeers) return false;
  received_at_[peer] = now;
  ++messages_;
  for (EngineLoad& load : update.engines) {
    auto found = entries_.find(load.engine_id);
    if (found == entries_.end()) continue;
    for (FlightEvent& event : load.events) {
      event.flight += peer;  // each replica counts its flights from 1, and its id is random
      if (event.step == FlightEvent::Step::sent) crowding_.count_peers(event.prefill_tokens, now);
    }
    found->second.peers[peer] = {load.in_flight, load.level, messages_};
    found->second.post(load.events, now);
  }
  if (!update.is_complete) return true;
  for (auto& [id, entry] : entries_) {
    auto load = entry.peers.find(peer);
    if (load == entry.peers.end() || load->second.message == messages_) continue;
    entry.peers.erase(load);
    entry.post({}, now);
  }
  return true;
}

void LoadExchange::forget(ReplicaId peer, TimePoint now) {
  if (received_at_.erase(peer) == 0) return;
  for (auto& [id, entry] : entries_) {
    if (entry.peers.erase(peer) > 0) entry.post({}, now);
  }
  post_slots();
}

size_t LoadExchange::forget_silent(TimePoint limit, TimePoint now) {
  const size_t before = peer_count();
  for (auto next = received_at_.begin(); next != received_at_.end();) {
    const auto [peer, received_at] = *next++;
    if (received_at < limit) forget(peer, now);
  }
  return before - peer_count();
}

}  // namespace warmroute
