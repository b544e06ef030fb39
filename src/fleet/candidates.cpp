#include "fleet/candidates.h"

#include <algorithm>

namespace warmroute {

Candidates::Candidates(std::vector<Candidate> list) : list_(std::move(list)) {
  std::sort(list_.begin(), list_.end(),
            [](const Candidate& a, const Candidate& b) { return a.engine->url < b.engine->url; });
  for (const Candidate& candidate : list_) {
    key_ ^= candidate.engine->serial + std::hash<std::string>{}(candidate.label) +
            (static_cast<uint64_t>(candidate.role) << 48) +
            (static_cast<uint64_t>(candidate.kind) << 56);
    key_ *= 0x9e3779b97f4a7c15;
    key_ ^= key_ >> 29;
    slot_limit_ = std::max(slot_limit_, candidate.engine->slot + 1);
    least_context_ = std::min(least_context_, candidate.context_tokens);
    has_mixed_contexts_ |= candidate.context_tokens != list_.front().context_tokens;
  }
  index_by_slot_.resize(slot_limit_, kAbsent);
  for (uint32_t index = 0; index < list_.size(); ++index)
    index_by_slot_[list_[index].engine->slot] = index;
}

}  // namespace warmroute
