#pragma once

#include <cstdint>
#include <unordered_map>

#include "placement/table.h"

namespace warmroute {

// Takes the candidates in turn, in the order of their URLs. Each set of candidates has its own
// turn, so that a retry among fewer engines does not make the others skip one.
class RoundRobin final : public Policy {
 public:
  Decision choose(const RequestFacts& facts, const Candidates& candidates, TimePoint now) override;

 private:
  std::unordered_map<uint64_t, size_t> turn_by_set_;
};

std::unique_ptr<Policy> make_round_robin(const PolicyContext& context, std::string_view model);

}  // namespace warmroute
