#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engines/events/subscription.h"
#include "engines/feed_thread.h"
#include "engines/settings.h"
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
  // What decides how a rank is followed. When it changes, following starts afresh.
  struct Source {
    EventAddress address;
    std::string base_model;
    bool is_shared = false;  // another engine has the same address
    bool shares_replay = false;

    bool operator==(const Source&) const = default;
  };

  struct Rank {
    Source source;
    std::unique_ptr<Subscription> subscription;  // null while it cannot be followed
  };

  struct Followed {
    std::shared_ptr<Engine> engine;
    std::vector<Rank> ranks;
    std::pair<uint32_t, uint32_t>
        reported_ranks;  // the first and their count, as they were planned
    bool is_live = false;
    std::optional<EventDoubt> doubt;
  };

  std::map<uint64_t, Followed> plan() const;
  void replan();
  void tend(Followed& followed, TimePoint now);

  zeromq::Reactor& reactor_;
  KvIndex& index_;
  const KvEventSettings settings_;
  SharedSnapshot snapshot_;
  std::map<uint64_t, Followed> by_serial_;
};

}  // namespace warmroute
