#pragma once

#include <string>
#include <vector>

#include "placement/describe.h"
#include "placement/policies/prefix_index.h"
#include "placement/table.h"
#include "support/requests.h"

namespace warmroute {

// The engine in slot 0 is http://10.0.0.1:8000, and so on.
inline Candidate candidate(EngineSlot slot, const std::string& label = "") {
  const std::string url = "http://10.0.0." + std::to_string(slot + 1) + ":8000";
  return {std::make_shared<Engine>(url, "id", slot), label};
}

inline std::vector<Candidate> candidate_list(size_t count) {
  std::vector<Candidate> list;
  list.reserve(count);
  for (size_t slot = 0; slot < count; ++slot) list.push_back(candidate(slot));
  return list;
}

// Calls a policy as the scheduler does, but takes no lease.
inline Decision choose_and_commit(Policy& policy, RequestFacts& facts, const Candidates& candidates,
                                  TimePoint now) {
  const Query query{facts, candidates, now};
  policy.caches().look_up(facts, candidates, now);
  policy.sync(query);
  const Decision decision = policy.choose(query);
  if (decision.kind != Decision::Kind::send) return decision;
  policy.commit(query, decision);
  const Engine& first = *candidates[decision.prefill_engine.value_or(decision.engine)].engine;
  if (facts.stage != Stage::decode) policy.caches().remember(facts, first, decision.rank, now);
  return decision;
}

struct PolicyUnderTest {
  PolicyUnderTest(std::string_view name, std::vector<Candidate> list,
                  const PolicySettings& settings = {})
      : context{settings, std::make_shared<PrefixIndex>(settings.prefix_index_bytes)},
        policy(find_policy(name)->make(context, "m")),
        engines(std::move(list)) {}

  Decision decide(const Request& request, const RoutingHeaders& headers = {},
                  Stage stage = Stage::whole) {
    const Candidates candidates(engines);
    RequestFacts facts{.stage = stage};
    fill_facts(facts, request, "m", policy->needs(), context.settings, headers);
    Decision decision = choose_and_commit(*policy, facts, candidates, {});
    if (decision.kind != Decision::Kind::send) return decision;
    const Engine& first = *candidates[decision.prefill_engine.value_or(decision.engine)].engine;
    // Tests name engines by slot, which does not change with the list.
    decision.engine = candidates[decision.engine].engine->slot;
    if (decision.prefill_engine) decision.prefill_engine = first.slot;
    return decision;
  }

  size_t place(const std::string& members = R"("n":1)", const RoutingHeaders& headers = {}) {
    return decide(request_with(members), headers).engine;
  }

  void add_load(size_t index, size_t requests = 1) {
    for (; requests > 0; --requests) leases.emplace_back(*engines[index].engine);
  }

  PolicyContext context;
  std::unique_ptr<Policy> policy;
  std::vector<Candidate> engines;
  std::vector<Lease> leases;
};

}  // namespace warmroute
