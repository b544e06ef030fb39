#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace warmroute::automatic {

// The LoRA adapters in an engine's GPU slots. vLLM does not publish them, but it unloads the least
// recently used, so they follow from the requests that it was sent.
class AdapterSlots {
 public:
  // 0 if the engine does not say.
  void set_count(uint32_t slots) { count_ = slots; }
  uint32_t count() const { return count_; }

  bool holds(uint64_t adapter) const;
  bool is_full() const { return count_ > 0 && loaded_.size() >= count_; }
  // The adapter that a full engine would unload, or 0 if all have requests.
  uint64_t victim() const;
  // The requests of the adapter that has fewest.
  uint32_t fewest_requests() const;

  void begin(uint64_t adapter);
  void end(uint64_t adapter);

 private:
  struct Loaded {
    uint64_t adapter = 0;
    uint32_t requests = 0;
  };

  void unload_surplus();

  uint32_t count_ = 0;
  std::vector<Loaded> loaded_;  // the least recently used first
};

// Each adapter's share of a pool's recent requests for adapters.
class AdapterShares {
 public:
  double of(uint64_t adapter) const;
  void count(uint64_t adapter);

 private:
  std::unordered_map<uint64_t, double> requests_;
  double total_ = 0;
};

}  // namespace warmroute::automatic
