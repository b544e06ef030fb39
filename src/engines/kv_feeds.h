#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engines/settings.h"
#include "engines/status.h"
#include "fleet/snapshot.h"
#include "lib/base/result.h"

namespace warmroute {

class KvIndex;
class MetricsWriter;

// What the policy in use wants.
struct FeedNeeds {
  bool tokens = false;
  bool lmcache_by_default = false;  // the controller runs even if none of its flags is given
};

// Fills the index from the engines' events and LMCache's workers, each on a thread of its own that
// starts only when it is needed. The index must outlive it.
class KvFeeds {
 public:
  KvFeeds(KvIndex& index, KvSettings settings);
  ~KvFeeds();

  // Control loop, at start-up and after each reload. It starts what is newly needed and stops
  // nothing. The LMCache controller binds `host`.
  Result<> start(FeedNeeds needs, const std::string& host);
  // Control loop, after KvIndex::follow.
  void follow(const SharedSnapshot& snapshot);

  // Any thread. They lag by a fraction of a second.
  std::vector<FeedStatus> status() const;
  void write_metrics(MetricsWriter& out) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace warmroute
