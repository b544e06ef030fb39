#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cache_index/index.h"
#include "engines/lmcache/message.h"
#include "lib/base/clock.h"

namespace warmroute::lmcache {

// The chunks of one worker, by location. While it is linked to an engine, the index has them too.
class WorkerChunks {
 public:
  // `total` counts the chunks of all workers, which the index's limit bounds.
  WorkerChunks(KvIndex& index, size_t& total);
  ~WorkerChunks();

  const std::shared_ptr<Engine>& engine() const { return engine_; }
  // Null unlinks.
  void link(std::shared_ptr<Engine> engine);

  void apply(const std::string& location, std::span<const Message::Operation> operations);
  void clear(const std::string& location);

  // The location that has most of the first `keys`, and how many.
  PeerHit longest_run(std::span<const Message::Operation> keys) const;

 private:
  struct Location;
  void publish(const Location& location, bool admits) const;
  void publish(std::span<const uint64_t> keys, bool admits) const;

  KvIndex& index_;
  size_t& total_;
  std::shared_ptr<Engine> engine_;
  std::vector<Location> locations_;
};

// The progress of a worker that is sending all its keys again.
struct FullSync {
  std::string id;
  std::vector<bool> has_batch;
  bool has_ended = false;

  std::vector<uint64_t> missing_batches() const;
};

// Where a message came from.
struct Origin {
  std::string ip;
  int connection = -1;

  bool operator==(const Origin&) const = default;
};

// One parallel rank of an LMCache instance.
struct Worker {
  Worker(KvIndex& index, size_t& total_chunks) : chunks(index, total_chunks) {}

  std::string instance_id;
  int64_t worker_id = 0;
  std::string ip;
  std::string peer_url;
  Origin origin;              // of its registration
  uint64_t registration = 0;  // higher is newer
  TimePoint last_message_at;
  bool sends_heartbeats = false;
  bool owes_sync = false;  // it has chunks from before we knew it
  bool was_warned_of = false;
  std::string pod;  // of the engine that it was last linked to
  FullSync sync;
  WorkerChunks chunks;
};

}  // namespace warmroute::lmcache
