#include "engines/vllm/event_subscriber.h"

#include <algorithm>

#include "lib/telemetry/log.h"

namespace warmroute {

EventSubscriber::EventSubscriber(zeromq::Reactor& reactor, KvIndex& index, KvEventSettings settings)
    : reactor_(reactor), index_(index), settings_(settings) {}

std::optional<EventAddress> EventSubscriber::address_of(const Member& member) const {
  std::optional<EventAddress> address;
  if (!member.spec->kv_events_address.empty()) {
    if (auto listed = EventAddress::parse(member.spec->kv_events_address)) address = *listed;
  } else if (settings_.port) {
    address = EventAddress{member.engine->address.host, *settings_.port};
  }
  if (address && !address->replay_port) address->replay_port = settings_.replay_port;
  return address;
}

std::map<uint64_t, EventSubscriber::Followed> EventSubscriber::wanted_in(
    const Snapshot& snapshot) const {
  std::map<uint64_t, Followed> wanted;
  std::map<std::pair<std::string_view, uint16_t>, int> users;
  for (const Member& member : snapshot.members) {
    std::optional<EventAddress> address = address_of(member);
    if (!address) continue;
    Followed& followed = wanted[member.engine->serial];
    followed.engine = member.engine;
    followed.source = {*address, std::string(base_model_of(*member.spec))};
    std::string_view host = comparable_host(followed.source.address.host);
    ++users[{host, address->port}];
    if (address->replay_port) ++users[{host, *address->replay_port}];
  }
  for (auto& [serial, followed] : wanted) {
    Source& source = followed.source;
    std::string_view host = comparable_host(source.address.host);
    source.is_shared = users[{host, source.address.port}] > 1;
    source.shares_replay = users[{host, source.address.replay_port.value_or(0)}] > 1;
  }
  return wanted;
}

void EventSubscriber::follow(const SharedSnapshot& snapshot) {
  std::map<uint64_t, Followed> wanted = wanted_in(*snapshot);
  for (auto& [serial, followed] : wanted) {
    auto earlier = by_serial_.find(serial);
    if (earlier != by_serial_.end() && earlier->second.source == followed.source) {
      followed = std::move(by_serial_.extract(earlier).mapped());
    } else if (followed.source.is_shared || followed.source.shares_replay) {
      log::warning(
          "The {}KV events of {} are not used, because another engine has the same host and port. "
          "Give each its own with --static-kv-events tcp://HOST:PORT/REPLAY_PORT",
          followed.source.is_shared ? "" : "replayed ", followed.engine->url);
    }
  }
  for (auto& [serial, dropped] : by_serial_) index_.set_events_live(*dropped.engine, false);
  by_serial_ = std::move(wanted);
}

void EventSubscriber::tick(TimePoint now) {
  for (auto& [serial, followed] : by_serial_) {
    // Blocks are filed under the model's name, so they wait until it is known.
    if (!followed.source.is_shared && !followed.source.base_model.empty()) tend(followed, now);
  }
}

void EventSubscriber::tend(Followed& followed, TimePoint now) {
  std::optional<EngineReport> report = followed.engine->report();
  size_t rank_count = report ? report->ranks : followed.ranks.size();
  rank_count = std::clamp<size_t>(rank_count, 1, kMaxRanks);
  if (followed.ranks.size() > rank_count) followed.ranks.resize(rank_count);
  while (followed.ranks.size() < rank_count) {
    EventAddress address = followed.source.address;
    if (followed.source.shares_replay) address.replay_port.reset();
    followed.ranks.push_back(std::make_unique<Subscription>(reactor_, index_, followed.engine,
                                                            address, followed.ranks.size()));
  }
  bool is_live = true;
  for (const auto& rank : followed.ranks) {
    rank->tick(now, rank_count);
    is_live &= rank->state() == FeedState::live || rank->state() == FeedState::replaying;
  }
  if (std::exchange(followed.is_live, is_live) != is_live) {
    index_.set_events_live(*followed.engine, is_live);
  }
}

std::vector<FeedStatus> EventSubscriber::status() const {
  std::vector<FeedStatus> out;
  for (const auto& [serial, followed] : by_serial_) {
    for (const auto& rank : followed.ranks) out.push_back(rank->status());
    if (!followed.ranks.empty()) continue;
    const EventAddress& address = followed.source.address;
    out.push_back({followed.engine->url, kEventFeedName, tcp_endpoint(address.host, address.port),
                   followed.source.is_shared ? FeedState::ambiguous : FeedState::connecting});
  }
  return out;
}

}  // namespace warmroute
