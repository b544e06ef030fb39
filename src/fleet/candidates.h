#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fleet/engine.h"

namespace warmroute {

struct Candidate {
  std::shared_ptr<Engine> engine;
  std::string label;  // flags may give it a role; in Kubernetes, the pod's `model` label
  uint32_t context_tokens = UINT32_MAX;  // its max_model_len, if it has stated one
  Role role = Role::none;                // as its pod's label or the engine itself says
  EngineKind kind = EngineKind::vllm;

  // Whether it can take the other's part in a split request.
  bool stands_in_for(const Candidate& other) const {
    return label == other.label && role == other.role;
  }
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

  // Equal for equal engines, labels, roles and kinds, so a policy can keep what it derived from a
  // set.
  uint64_t key() const { return key_; }
  // The least context_tokens, and whether any candidate has more.
  uint32_t least_context() const { return least_context_; }
  bool has_mixed_contexts() const { return has_mixed_contexts_; }
  // Above every candidate's slot.
  EngineSlot slot_limit() const { return slot_limit_; }
  // Where the candidate in that slot is, if there is one.
  std::optional<size_t> index_of(EngineSlot slot) const {
    if (slot >= index_by_slot_.size() || index_by_slot_[slot] == kAbsent) return std::nullopt;
    return index_by_slot_[slot];
  }
  // The candidate in that slot, or null.
  const Engine* in_slot(EngineSlot slot) const {
    auto index = index_of(slot);
    return index ? list_[*index].engine.get() : nullptr;
  }

 private:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  std::vector<Candidate> list_;
  std::vector<uint32_t> index_by_slot_;
  uint64_t key_ = 0;
  EngineSlot slot_limit_ = 0;
  uint32_t least_context_ = UINT32_MAX;
  bool has_mixed_contexts_ = false;
};

// Turns an index into one list of candidates into the same engine's index into another.
inline size_t reindex(size_t index, const Candidates& from, const Candidates& to) {
  return *to.index_of(from[index].engine->slot);
}

using SharedCandidates = std::shared_ptr<const Candidates>;

}  // namespace warmroute
