#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/base/result.h"
#include "lib/zmq/socket.h"
#include "simulation/server/cache_feed.h"
#include "simulation/server/settings.h"

namespace warmroute::sim {

// One rank's KV events, as vLLM sends them: a batch for each step that changed the cache.
class EventPublisher : public CacheFeed {
 public:
  // One for each rank, on consecutive ports. None if the settings name no port.
  static Result<std::vector<std::unique_ptr<EventPublisher>>> open_for_ranks(
      const EngineSettings& settings);

  EventPublisher(const EngineSettings& settings, uint32_t rank, zeromq::Socket live,
                 std::optional<zeromq::Socket> replay);

  // Answers requests for replay.
  Task<> run(Cancellation& stop);

  std::string endpoint() const { return live_.endpoint(); }
  std::string replay_endpoint() const { return replay_ ? replay_->endpoint() : ""; }
  int count_subscribers();
  // The next batches are kept for replay and not sent.
  void drop_next(int64_t batches) { batches_to_drop_ = batches; }

  void on_stored(const StoredBlocks& blocks) override;
  void on_removed(std::span<const uint64_t> hashes) override;
  void on_cleared() override;
  void flush() override;

 private:
  void add(std::string_view event);
  void replay_to(std::string_view peer, uint64_t first_sequence);

  const EventSettings settings_;
  const uint32_t rank_;
  zeromq::Socket live_;
  std::optional<zeromq::Socket> replay_;
  std::string events_;  // encoded, and not yet in a batch
  uint32_t event_count_ = 0;
  uint64_t next_sequence_ = 0;
  std::deque<std::string> history_;  // the batches just before `next_sequence_`
  int64_t batches_to_drop_ = 0;
  int subscribers_ = 0;
};

}  // namespace warmroute::sim
