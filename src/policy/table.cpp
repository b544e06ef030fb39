#include "policy/table.h"

#include "policy/auto.h"
#include "policy/disaggregated.h"
#include "policy/kv_aware.h"
#include "policy/load_aware.h"
#include "policy/prefix_aware.h"
#include "policy/priority.h"
#include "policy/round_robin.h"
#include "policy/session.h"

namespace warmroute {
namespace {

constexpr PolicyEntry kPolicies[] = {
    {"auto", make_auto},
    {"roundrobin", make_round_robin},
    {"session", make_session},
    {"prefixaware", make_prefix_aware},
    {"kvaware", make_kv_aware, true},
    {"loadaware", make_load_aware, true},
    {"priority", make_priority},
    {"disaggregated_prefill", make_disaggregated_prefill},
    {"disaggregated_prefill_orchestrated", make_orchestrated_prefill},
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
