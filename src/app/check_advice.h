#pragma once

#include <vector>

#include "app/check_engine.h"

namespace warmroute {

// Names the flags that would let the router place better on this engine. To find one of them out,
// it has the engine generate a token, at most twice.
Task<> advise_on_engine(const EngineProbe& probe, const EngineSpec& spec,
                        const KvEventSettings& events, EngineReport report,
                        std::vector<Finding>& findings);

}  // namespace warmroute
