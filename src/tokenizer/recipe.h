#pragma once

#include <string>
#include <vector>

#include "fleet/snapshot.h"
#include "tokenizer/settings.h"

namespace warmroute {

// Where to look for a model's tokenizer. Models with equal recipes share one.
struct TokenizerRecipe {
  std::vector<std::string> sources;  // paths and Hub ids, best first; none means the engine
  std::string template_file;         // empty for the model's own template

  auto operator<=>(const TokenizerRecipe&) const = default;
};

TokenizerRecipe recipe_for(const ServedModel& model, const Snapshot& fleet,
                           const TokenizerSettings& settings);

}  // namespace warmroute
