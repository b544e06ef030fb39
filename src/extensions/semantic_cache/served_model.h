#pragma once

#include <string>

#include "extensions/semantic_cache/embedding.h"
#include "proxy/proxy.h"

namespace warmroute::semantic {

// Asks the fleet or a provider for an embedding, in the name of the call's client.
Task<Result<Embedding>> embed_by_request(Proxy& proxy, const Call& call, std::string model,
                                         std::string text, TimePoint deadline);

}  // namespace warmroute::semantic
