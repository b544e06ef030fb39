#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/base/result.h"
#include "lib/msgpack/writer.h"
#include "lib/zmq/socket.h"
#include "simulation/engine_model/kv_memory.h"
#include "simulation/server/cache_feed.h"
#include "simulation/server/settings.h"

namespace warmroute::sim {

// Keeps the full chunks of each prompt in a modelled CPU tier as large as one rank's KV memory,
// and reports them to a controller as LMCache does with PYTHONHASHSEED=123.
class LmcacheWorker : public CacheFeed {
 public:
  static Result<std::unique_ptr<LmcacheWorker>> connect(const EngineSettings& settings);

  LmcacheWorker(const EngineSettings& settings, zeromq::Socket push,
                std::optional<zeromq::Socket> requests);

  // Registers, sends heartbeats, obeys the commands in their replies, and deregisters at `stop`.
  Task<> run(Cancellation& stop);

  void on_prefilled(const Job& job) override;
  void flush() override;

 private:
  struct Operation {
    std::string_view type;
    uint64_t key;
  };

  // The start of a message that has `more_members` after those that name this worker.
  msgpack::Writer message(std::string_view type, size_t more_members) const;
  msgpack::Writer sync_message(std::string_view type, size_t more_members) const;
  std::string introduction(std::string_view type) const;
  Task<> register_by_request(Cancellation& stop);
  Task<> send_heartbeat(Cancellation& stop);
  Task<> sync_fully(Cancellation& stop);

  const WorkerSettings settings_;
  const std::string host_;
  const uint16_t port_;
  const std::string instance_id_;
  zeromq::Socket push_;
  std::optional<zeromq::Socket> requests_;
  std::optional<zeromq::Socket> heartbeats_;
  KvMemory tier_;
  std::unordered_set<uint64_t> held_;
  std::vector<Operation> unsent_;
  uint64_t next_sequence_ = 0;
  uint64_t syncs_ = 0;
  bool reporting_ = false;  // not before it has registered, nor during a full sync
};

}  // namespace warmroute::sim
