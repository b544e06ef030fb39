#include "engines/events/event_subscriber.h"

#include <algorithm>

#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

std::string_view likely_cause(EventDoubt doubt) {
  switch (doubt) {
    case EventDoubt::silent:
      return "they announce none of the prompts that it computes. Its prefix caching may be off, "
             "or the address may be another engine's";
    case EventDoubt::other_tokens:
      return "they announce other tokens than the router expects. Its tokenizer or chat template "
             "may differ from the router's, or the address may be another engine's";
    case EventDoubt::too_many_hits:
      return "its replies report far fewer cached tokens. Its cache may need sliding-window or "
             "Mamba state that the events do not show, removals may have been lost, or the "
             "address may be another engine's";
    case EventDoubt::too_few_hits:
      break;
  }
  return "its replies report far more cached tokens. It may have a cache tier that sends no "
         "events, its tokenizer may differ from the router's, or the address may be another "
         "engine's";
}

// A failed scrape does not change the ranks.
std::pair<uint32_t, uint32_t> ranks_of(const Engine& engine, std::pair<uint32_t, uint32_t> before) {
  const std::optional<EngineReport> report = engine.report();
  return report ? std::pair(report->first_rank, report->ranks) : before;
}

}  // namespace

EventSubscriber::EventSubscriber(zeromq::Reactor& reactor, KvIndex& index, KvEventSettings settings)
    : reactor_(reactor), index_(index), settings_(settings) {}

std::map<uint64_t, EventSubscriber::Followed> EventSubscriber::plan() const {
  std::map<uint64_t, Followed> wanted;
  std::map<std::pair<std::string_view, uint16_t>, int> users;
  for (const Member& member : snapshot_->members) {
    const auto earlier = by_serial_.find(member.engine->serial);
    const auto ranks =
        ranks_of(*member.engine,
                 earlier != by_serial_.end() ? earlier->second.reported_ranks : std::pair(0U, 1U));
    const std::vector<EventAddress> addresses = event_addresses(
        *member.spec, settings_, {.ranks = ranks.second, .first_rank = ranks.first});
    if (addresses.empty()) continue;
    Followed& followed = wanted[member.engine->serial] = {member.engine, {}, ranks};
    followed.ranks.reserve(addresses.size());
    for (const EventAddress& address : addresses)
      followed.ranks.push_back({{address, std::string(base_model_of(*member.spec))}});
    for (const Rank& rank : followed.ranks) {
      const EventAddress& address = rank.source.address;
      ++users[{comparable_host(address.host), address.port}];
      if (address.replay_port) ++users[{comparable_host(address.host), *address.replay_port}];
    }
  }
  for (auto& [serial, followed] : wanted) {
    for (auto& [source, subscription] : followed.ranks) {
      const std::string_view host = comparable_host(source.address.host);
      source.is_shared = users[{host, source.address.port}] > 1;
      source.shares_replay = users[{host, source.address.replay_port.value_or(0)}] > 1;
    }
  }
  return wanted;
}

void EventSubscriber::follow(const SharedSnapshot& snapshot) {
  snapshot_ = snapshot;
  replan();
}

void EventSubscriber::replan() {
  std::map<uint64_t, Followed> wanted = plan();
  for (auto& [serial, followed] : wanted) {
    auto entry = by_serial_.extract(serial);
    Followed earlier = entry ? std::move(entry.mapped()) : Followed();
    followed.is_live = earlier.is_live;
    followed.doubt = earlier.doubt;
    for (size_t index = 0; index < followed.ranks.size(); ++index) {
      auto& [source, subscription] = followed.ranks[index];
      if (index < earlier.ranks.size() && earlier.ranks[index].source == source) {
        subscription = std::move(earlier.ranks[index].subscription);
      } else if (source.is_shared || source.shares_replay) {
        log::warning(
            "The {}KV events of {} are not used, because another engine has the same host and "
            "port. Give each its own with --static-kv-events tcp://HOST:PORT/REPLAY_PORT",
            source.is_shared ? "" : "replayed ", followed.engine->url);
      }
    }
  }
  for (auto& [serial, dropped] : by_serial_) index_.set_events_live(*dropped.engine, false);
  by_serial_ = std::move(wanted);
}

void EventSubscriber::tick(TimePoint now) {
  auto has_new_ranks = [](const auto& entry) {
    const Followed& followed = entry.second;
    return ranks_of(*followed.engine, followed.reported_ranks) != followed.reported_ranks;
  };
  if (std::ranges::any_of(by_serial_, has_new_ranks)) replan();
  for (auto& [serial, followed] : by_serial_) tend(followed, now);
}

void EventSubscriber::tend(Followed& followed, TimePoint now) {
  bool is_live = true;
  for (uint32_t index = 0; index < followed.ranks.size(); ++index) {
    auto& [source, subscription] = followed.ranks[index];
    // Blocks are filed under the model's name, so they wait until it is known.
    if (!subscription && !source.is_shared && !source.base_model.empty()) {
      EventAddress address = source.address;
      if (source.shares_replay) address.replay_port.reset();
      subscription =
          std::make_unique<Subscription>(reactor_, index_, followed.engine, address, index);
    }
    if (subscription) subscription->tick(now, followed.ranks.size());
    const FeedState state = subscription ? subscription->state() : FeedState::connecting;
    is_live &= state == FeedState::live || state == FeedState::replaying;
  }
  if (std::exchange(followed.is_live, is_live) != is_live) {
    index_.set_events_live(*followed.engine, is_live);
  }
  const std::optional<EventDoubt> doubt = index_.review_events(*followed.engine);
  if (doubt && !followed.doubt) {
    log::warning("The KV events of {} are set aside for estimates, because {}",
                 followed.engine->url, likely_cause(*doubt));
  } else if (followed.doubt && !doubt) {
    log::info("The KV events of {} are used again", followed.engine->url);
  }
  followed.doubt = doubt;
}

std::vector<FeedStatus> EventSubscriber::status() const {
  std::vector<FeedStatus> out;
  for (const auto& [serial, followed] : by_serial_) {
    for (const auto& [source, subscription] : followed.ranks) {
      FeedStatus& status = out.emplace_back(
          subscription
              ? subscription->status()
              : FeedStatus{followed.engine->url, kEventFeedName,
                           tcp_endpoint(source.address.host, source.address.port),
                           source.is_shared ? FeedState::ambiguous : FeedState::connecting});
      if (followed.doubt && status.state == FeedState::live) status.state = FeedState::doubted;
    }
  }
  return out;
}

}  // namespace warmroute
