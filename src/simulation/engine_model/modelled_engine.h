#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "lib/base/clock.h"
#include "simulation/engine_model/kv_memory.h"
#include "simulation/engine_model/profile.h"

namespace warmroute {

struct ModelledRequest {
  uint64_t id = 0;
  uint32_t prompt_tokens = 1;  // at least 1
  uint32_t output_tokens = 1;  // at least 1
  int64_t priority = 0;        // lower is more urgent
  // Chained hashes of the leading full blocks. They may run on into the output.
  std::vector<uint64_t> block_hashes;
  uint64_t adapter = 0;       // 0 for the base model
  bool is_prefilled = false;  // by another engine, from which it gets the blocks that it lacks
};

// One token of one request.
struct ModelledToken {
  uint64_t id = 0;
  uint32_t count = 0;          // 1 for the first token
  uint32_t cached_tokens = 0;  // of the prompt, when it was first scheduled
  bool last = false;
  bool loaded_adapter = false;  // its request made the engine load one
};

// Of the engine's calls, only `add` and the const ones may be made from within these.
class ModelListener {
 public:
  virtual ~ModelListener() = default;

  // A step has ended.
  virtual void on_tokens(std::span<const ModelledToken> tokens, TimePoint now) = 0;
  // `hashes` are the blocks of request `id` from position `first_block` on.
  virtual void on_stored(uint64_t /*id*/, uint32_t /*first_block*/,
                         std::span<const uint64_t> /*hashes*/, TimePoint /*now*/) {}
  virtual void on_removed(std::span<const uint64_t> /*hashes*/, TimePoint /*now*/) {}
  virtual void on_cleared(TimePoint /*now*/) {}
};

struct ModelCounters {
  uint64_t prompt_tokens = 0;  // of requests that have had a first token
  uint64_t generated_tokens = 0;
  uint64_t queried_tokens = 0;  // these two count a request when it is first scheduled
  uint64_t hit_tokens = 0;
  uint64_t preemptions = 0;
  uint64_t finished = 0;
  uint64_t adapter_loads = 0;
};

// vLLM's scheduler without a GPU: a prefix cache, chunked prefill, continuous batching and
// preemption. It reads no clock, so it runs as well in virtual time as behind HTTP. One thread.
class ModelledEngine {
 public:
  ModelledEngine(const EngineProfile& profile, ModelListener& listener);

  // False if the request could never fit in memory. `now` must not go backwards.
  bool add(ModelledRequest request, TimePoint now);
  // Ignores an id that has finished.
  void abort(uint64_t id);
  // False, as in vLLM, while a request is running.
  bool reset_cache(TimePoint now);
  // Does no work before `time`, and does not make up for it afterwards. kNever is a freeze, which
  // a later call ends.
  void pause_until(TimePoint time) { paused_until_ = time; }
  // Replaces the profile's speed from the next step on.
  void set_speed(double speed) { profile_.speed = speed; }

  // When `advance` next has work to do; kNever if idle or frozen. `add` may bring it forward.
  TimePoint next_event() const;
  // Does all that is due by `now`. The listener is told the modelled times, so lateness in calling
  // this does not add up.
  void advance(TimePoint now);

  size_t running() const { return running_.size(); }
  size_t waiting() const { return waiting_.size(); }
  double kv_usage() const;  // 0 to 1
  const ModelCounters& counters() const { return counters_; }
  const EngineProfile& profile() const { return profile_; }

 private:
  struct Sequence {
    ModelledRequest request;
    TimePoint ready_at;
    uint32_t produced = 0;
    uint32_t computed = 0;  // tokens in memory, with those of the step under way
    uint32_t pinned_blocks = 0;
    uint32_t cached_tokens = 0;
    bool was_scheduled = false;
    bool loaded_adapter = false;

    uint32_t length() const { return request.prompt_tokens + produced; }
  };

  KvMemory::Match match_of(const Sequence& sequence) const;
  void begin_step(TimePoint now);
  void end_step(TimePoint now);
  bool continue_running(StepWork& work, TimePoint now);
  bool admit_next(StepWork& work, TimePoint now);
  bool is_running(uint64_t adapter) const;
  bool has_slot_for(uint64_t adapter) const;
  bool load_adapter(uint64_t adapter);
  uint32_t next_chunk(const Sequence& sequence, const StepWork& work) const;
  void allocate(uint32_t tokens, TimePoint now);
  void compute(Sequence& sequence, uint32_t tokens, StepWork& work, TimePoint now);
  void store_full_blocks(Sequence& sequence, TimePoint now);
  void preempt_last();
  void enqueue(Sequence sequence);
  void release(Sequence& sequence);

  EngineProfile profile_;
  ModelListener& listener_;
  KvMemory memory_;
  std::deque<Sequence> arriving_;
  std::deque<Sequence> receiving_;  // their blocks come over one link, in turn
  std::deque<Sequence> waiting_;    // by priority, then arrival
  std::vector<Sequence> running_;   // likewise, so the last is the first to be preempted
  std::vector<uint64_t> adapters_;  // those in the slots, the least recently used first
  TimePoint step_ends_at_ = kNever;
  TimePoint paused_until_ = TimePoint::min();
  ModelCounters counters_;
  std::vector<ModelledToken> tokens_;
  std::vector<uint64_t> evicted_;
};

}  // namespace warmroute
