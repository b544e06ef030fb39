#include "app/config/feature_gates.h"

#include "app/config/options.h"
#include "lib/base/text.h"

namespace warmroute {
namespace {

// The last mention of a gate decides.
bool gate_is_on(const std::vector<std::string>& gates, std::string_view name) {
  bool on = false;
  for (const std::string& gate : gates) {
    std::vector<std::string_view> parts = split(gate, '=');
    if (parts.size() == 2 && parts[0] == name) on = equals_ignoring_case(parts[1], "true");
  }
  return on;
}

}  // namespace

bool FeatureGates::semantic_cache() const { return gate_is_on(items, "SemanticCache"); }

// The Python router's code has the first name, and its docs the second.
bool FeatureGates::pii_detection() const {
  return gate_is_on(items, "PIIDetection") || gate_is_on(items, "PII");
}

void add_gate_options(flags::Table& table, FeatureGates& gates) {
  table.section("Feature gates");
  table.add("feature-gates", flags::list(gates.items, "NAME=true,..."),
            "Switches on SemanticCache, and PIIDetection (or PII). Other names are ignored.");
}

}  // namespace warmroute
