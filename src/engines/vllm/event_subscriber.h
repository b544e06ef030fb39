#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engines/feed_thread.h"
#include "engines/settings.h"
#include "engines/vllm/subscription.h"
#include "fleet/snapshot.h"

namespace warmroute {

// Keeps a subscription for each rank of each engine that publishes KV events.
class EventSubscriber : public Feed {
 public:
  EventSubscriber(zeromq::Reactor& reactor, KvIndex& index, KvEventSettings settings);

  void follow(const SharedSnapshot& snapshot) override;
  // Also subscribes to ranks that an engine's metrics have newly shown.
  void tick(TimePoint now) override;
  std::vector<FeedStatus> status() const override;

 private:
  // What decides how an engine is followed. When it changes, following starts afresh.
  struct Source {
    EventAddress address;
    std::string base_model;
    bool is_shared = false;  // another engine has the same address
    bool shares_replay = false;

    bool operator==(const Source&) const = default;
  };

  struct Followed {
    std::shared_ptr<Engine> engine;
    Source source;
    std::vector<std::unique_ptr<Subscription>> ranks;
    bool is_live = false;
  };

  std::optional<EventAddress> address_of(const Member& member) const;
  std::map<uint64_t, Followed> wanted_in(const Snapshot& snapshot) const;
  void tend(Followed& followed, TimePoint now);

  zeromq::Reactor& reactor_;
  KvIndex& index_;
  const KvEventSettings settings_;
  std::map<uint64_t, Followed> by_serial_;
};

}  // namespace warmroute
