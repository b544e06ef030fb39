#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "fleet/engine.h"

namespace warmroute {

struct Candidate {
  std::shared_ptr<Engine> engine;
  std::string label;  // its prefill or decode role; in Kubernetes, the pod's `model` label
};

// The engines that a request may go to, sorted by URL. Immutable.
class Candidates {
 public:
  explicit Candidates(std::vector<Candidate> list);

  size_t size() const { return list_.size(); }
  bool empty() const { return list_.empty(); }
  const Candidate& operator[](size_t index) const { return list_[index]; }
  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }

  // Equal for equal engines and labels, so a policy can keep what it derived from a set.
  uint64_t key() const { return key_; }
  // Above every candidate's slot.
  EngineSlot slot_limit() const { return slot_limit_; }
  // The candidate in that slot, or null.
  const Engine* in_slot(EngineSlot slot) const {
    return slot < by_slot_.size() ? by_slot_[slot] : nullptr;
  }

 private:
  std::vector<Candidate> list_;
  std::vector<const Engine*> by_slot_;
  uint64_t key_ = 0;
  EngineSlot slot_limit_ = 0;
};

using SharedCandidates = std::shared_ptr<const Candidates>;

}  // namespace warmroute
