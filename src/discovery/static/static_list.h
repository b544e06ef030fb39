#pragma once

#include <vector>

#include "discovery/settings.h"
#include "engines/engine_queries.h"
#include "fleet/fleet.h"

namespace warmroute {

// One distinct URL of --static-backends.
struct StaticEngine {
  EngineSpec configured;  // has no models if the engine is to be asked
  std::string label;      // these two are for the models that it names itself
  std::string type;
  DialectSettings dialect;

  // The configured models with their cards, then their adapters; or all that it reported, if no
  // model is configured.
  EngineSpec described_by(const EngineDescription& description) const;
};

// In the order of first mention. The lists' lengths must have been checked.
std::vector<StaticEngine> static_engines(const StaticSettings& settings,
                                         const DialectSettings& dialect = {});

// An alias ends at the first colon, since model names may have colons.
StringMap<std::string> static_aliases(const StaticSettings& settings);

}  // namespace warmroute
