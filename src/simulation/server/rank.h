#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "lib/async/loop.h"
#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "simulation/engine_model/modelled_engine.h"
#include "simulation/server/cache_feed.h"
#include "simulation/server/job.h"

namespace warmroute::sim {

class Rank;

// A job while it runs. Destroying it early aborts the job, as a client's hang-up does in vLLM.
class Generation {
 public:
  // The job must fit in the rank's memory.
  Generation(Rank& rank, Job job, int64_t priority);
  Generation(const Generation&) = delete;
  Generation& operator=(const Generation&) = delete;
  ~Generation();

  // Waits until there are `count` tokens, the job has ended or the deadline has passed. False if
  // cancelled.
  Task<bool> wait_for_tokens(size_t count, Cancellation& cancellation, TimePoint deadline = kNever);
  // Ends the job as if the engine had aborted it when it had `count` tokens at most.
  void abort_after(size_t count);

  const Job& job() const { return job_; }
  std::span<const uint32_t> produced() const { return job_.output().first(produced_); }
  uint32_t cached_tokens() const { return cached_tokens_; }
  bool ended() const { return aborted_ || produced_ == job_.output().size(); }
  bool aborted() const { return aborted_; }

 private:
  friend class Rank;

  Rank& rank_;
  const Job job_;
  uint64_t id_ = 0;
  std::vector<uint64_t> block_hashes_;
  size_t produced_ = 0;
  size_t awaited_ = 0;
  uint32_t cached_tokens_ = 0;
  bool aborted_ = false;
  Wakeup progress_;
};

// One data-parallel rank: the engine model, run against the current loop's clock.
class Rank : private ModelListener {
 public:
  explicit Rank(const EngineProfile& profile);

  // The feed must outlive the rank.
  void add_feed(CacheFeed& feed) { feeds_.push_back(&feed); }

  // False while a job is running.
  bool reset_cache();
  void abort_all();
  void set_frozen(bool frozen);
  void set_speed(double speed) { model_.set_speed(speed); }

  const ModelledEngine& model() const { return model_; }
  size_t load() const { return active_.size(); }
  uint64_t aborted() const { return aborted_; }

 private:
  friend class Generation;
  void start(Generation& generation, int64_t priority);
  void abort(Generation& generation);
  void catch_up();
  void flush_feeds();

  void on_tokens(std::span<const ModelledToken> tokens, TimePoint now) override;
  void on_stored(uint64_t id, uint32_t first_block, std::span<const uint64_t> hashes,
                 TimePoint now) override;
  void on_removed(std::span<const uint64_t> hashes, TimePoint now) override;
  void on_cleared(TimePoint now) override;

  ModelledEngine model_;
  Timer timer_;
  std::unordered_map<uint64_t, Generation*> active_;
  std::vector<CacheFeed*> feeds_;
  uint64_t last_id_ = 0;
  uint64_t aborted_ = 0;
};

}  // namespace warmroute::sim
