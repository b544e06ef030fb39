#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include "extensions/replicas/update.h"
#include "lib/telemetry/metrics.h"

namespace warmroute::replicas {

// This router as one of several: it composes its own updates and applies those of the others.
// It does no I/O and reads no clock. For one thread, except for the metrics.
class Replica {
 public:
  // `rates` may be null.
  Replica(ReplicaId id, std::shared_ptr<LoadBoards> boards, ResponseOwners& owners,
          std::shared_ptr<KeyRates> rates);

  void follow(const Snapshot& snapshot) { load_.follow(snapshot); }

  // The store has been reached, or lost.
  void join();
  void go_alone(TimePoint now);

  // When to call `compose`. Replicas align their time slots by the wall clock.
  TimePoint next_update(TimePoint now, Duration since_1970);
  // What is new since the last call; often nothing.
  Update compose(TimePoint now);
  // Gives whether the update was this replica's own.
  bool apply(std::string_view bytes, TimePoint now);

  void write_metrics(MetricsWriter& out) const;

 private:
  void merge(Update update, TimePoint now);
  void skip(std::string_view cause, TimePoint now);

  const ReplicaId id_;
  ResponseOwners& owners_;
  const std::shared_ptr<KeyRates> rates_;
  LoadExchange load_;
  bool is_joining_ = false;
  bool owes_levels_ = false;
  TimePoint warns_from_;

  std::atomic<size_t> peers_ = 0;
  Counter expired_;
  Counter applied_;
  Counter skipped_;
  Counter unknown_engines_;
};

}  // namespace warmroute::replicas
