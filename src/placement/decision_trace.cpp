#include "placement/decision_trace.h"

namespace warmroute {

void DecisionTrace::begin(const RequestFacts& facts, const SharedCandidates& offered) {
  candidates = offered;
  scale.reset();
  remark = {};
  if (facts.blocks) {
    prompt_unit = "tokens";
    prompt_size = facts.prompt_tokens;
  } else if (!facts.text.empty()) {
    prompt_unit = "bytes";
    prompt_size = facts.text.back().end;
  }
  rows.clear();
  rows.reserve(candidates->size());
  for (const Candidate& candidate : *candidates) {
    rows.push_back(
        {&candidate, candidate.engine->in_flight(), facts.matched_on(*candidate.engine)});
  }
}

}  // namespace warmroute
