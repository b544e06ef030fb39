#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engines/lmcache/directory.h"
#include "engines/lmcache/message.h"
#include "engines/lmcache/worker.h"
#include "engines/status.h"

namespace warmroute::lmcache {

// The LMCache controller without its sockets: which workers there are, which engine each belongs
// to, and what to answer.
class Registry {
 public:
  Registry(KvIndex& index, Duration worker_timeout);

  void follow(const SharedSnapshot& snapshot);
  // Gives the reply, for the types that have one.
  std::optional<std::string> handle(const Message& message, const Origin& origin,
                                    std::string_view heartbeat_url, TimePoint now);
  void drop_silent_workers(TimePoint now);

  std::vector<FeedStatus> status() const;
  size_t worker_count() const { return workers_.size(); }
  uint64_t unattributed_messages() const { return unattributed_messages_; }

 private:
  // The Helm chart can give all replicas one instance id, so an id may have several workers.
  using Workers = std::multimap<std::pair<std::string, int64_t>, Worker>;

  Workers::iterator find_at(const Message& message, std::string_view ip);
  Worker* sender_of(const Message& message, const Origin& origin, TimePoint now);
  Worker* enrol(const Message& message, const std::string& ip, const Origin& origin, TimePoint now);
  std::string heartbeat(const Message& message, const Origin& origin, TimePoint now);
  PeerHit find_peer(const Message& message, const Worker* asker) const;
  void note_life(Worker& worker, TimePoint now);
  void link_workers();
  void note_ambiguity(Worker& worker, const EngineDirectory::Members& engines);

  KvIndex& index_;
  const Duration worker_timeout_;
  EngineDirectory directory_;
  size_t total_chunks_ = 0;
  Workers workers_;
  uint64_t registrations_ = 0;
  uint64_t unattributed_messages_ = 0;
  std::map<std::shared_ptr<Engine>, FeedStatus> status_;
};

}  // namespace warmroute::lmcache
