#pragma once

#include <algorithm>
#include <string_view>

#include "simulation/replay/summary.h"

namespace warmroute::replay {

inline Contender contender(std::string_view name) {
  const std::vector<Contender> all = contenders();
  return *std::ranges::find(all, name, [](const Contender& each) { return each.policy.name; });
}

inline Scenario engines(size_t count, const EngineProfile& profile = {}) {
  return {.engines = std::vector(count, profile)};
}

inline PolicyRun run(std::string_view policy, const Trace& trace, const Scenario& scenario) {
  std::vector<RequestOutcome> outcomes = simulate(trace, scenario, contender(policy)).value();
  const Summary summary = summarize(trace, outcomes);
  return {policy, std::move(outcomes), summary};
}

// Its prompt is the first `shared_blocks` of text number `text`, then `own_blocks` of its own.
inline void add_request(Trace& trace, double arrival_s, uint64_t text, uint32_t shared_blocks,
                        uint32_t own_blocks, uint32_t output_tokens = 10) {
  TraceRequest request{arrival_s, (shared_blocks + own_blocks) * trace.block_tokens, output_tokens};
  request.block_ids.assign(shared_blocks, text);
  request.block_ids.resize(shared_blocks + own_blocks, 1'000'000 + trace.requests.size());
  trace.requests.push_back(request);
}

}  // namespace warmroute::replay
