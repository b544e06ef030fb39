#pragma once

#include <string>

#include "proxy/client_key.h"
#include "proxy/routing_table.h"

// The body of /v1/models.
namespace warmroute {

// With a key, only the models that it may use.
std::string list_models(const RoutingTable& table, const ClientKey* key);

}  // namespace warmroute
