#pragma once

#include <string>

#include "fleet/snapshot.h"
#include "proxy/client_key.h"
#include "proxy/routing_table.h"

// The bodies of /v1/models and /engines.
namespace warmroute {

// With a key, only the models that it may use.
std::string list_models(const RoutingTable& table, const ClientKey* key);
std::string list_engines(const Snapshot& fleet);

}  // namespace warmroute
