#pragma once

#include <string>

#include "fleet/snapshot.h"

// The bodies of /v1/models and /engines.
namespace warmroute {

std::string list_models(const Snapshot& fleet);
std::string list_engines(const Snapshot& fleet);

}  // namespace warmroute
