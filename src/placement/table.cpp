#include "placement/table.h"

#include "placement/auto/auto.h"
#include "placement/policies/disaggregated.h"
#include "placement/policies/kv_aware.h"
#include "placement/policies/load_aware.h"
#include "placement/policies/prefix_aware.h"
#include "placement/policies/priority.h"
#include "placement/policies/round_robin.h"
#include "placement/policies/session.h"

namespace warmroute {
namespace {

constexpr PolicyEntry kPolicies[] = {
    {"auto", make_auto,
     "Weighs cache, load and memory for the earliest first token, and may hold a request.", false,
     true},
    {"roundrobin", make_round_robin, "Takes the engines in turn."},
    {"session", make_session,
     "Hashes the session id to an engine, or else takes the least loaded."},
    {"prefixaware", make_prefix_aware,
     "Takes the engine that was sent most of the text, unless it is far busier."},
    {"kvaware", make_kv_aware,
     "Takes the engine that holds most of the tokens, if that is nearly all of them.", true},
    {"loadaware", make_load_aware, "Takes the best balance of cached tokens and load.", true},
    {"priority", make_priority,
     "Gives an urgent request the least loaded engine, and the others each in turn."},
    {"disaggregated_prefill", make_disaggregated_prefill,
     "Prefills where most of the text was sent, and decodes on the least loaded."},
    {"disaggregated_prefill_orchestrated", make_orchestrated_prefill,
     "Prefills where most of the text was sent, and hands over to the least loaded."},
};

}  // namespace

std::span<const PolicyEntry> policy_table() { return kPolicies; }

const PolicyEntry* find_policy(std::string_view name) {
  for (const PolicyEntry& entry : kPolicies) {
    if (entry.name == name) return &entry;
  }
  return nullptr;
}

}  // namespace warmroute
