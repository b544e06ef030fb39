#pragma once

#include <memory>

#include "placement/table.h"

namespace warmroute::replay {

// When other routers leave a prompt to its decode engine. All of them choose that engine first.
struct SplitRule {
  enum class Kind {
    always,
    llm_d,   // unless the decode engine lacks fewer than 16 tokens
    dynamo,  // unless it lacks under 2,048 tokens and under 70% of the prompt
  };

  Kind kind = Kind::always;
  // Dynamo's other test: the prefill engine has more than this queued. 0 turns it off.
  uint32_t busy_tokens = 0;
};

// Runs a rival's placement once for each role, and splits by the rule.
std::unique_ptr<Policy> make_splitting(const PolicyEntry& rival, const SplitRule& rule,
                                       const PolicyContext& context, std::string_view model);

}  // namespace warmroute::replay
