#pragma once

#include "extensions/console/history.h"
#include "lib/json/json_builder.h"
#include "server/extension_host.h"

// Arrays for the page's tables. Any thread; a large fleet takes milliseconds.
namespace warmroute::console {

JsonArrayBuilder engines_json(const RoutingTable& table, const ExtensionHost& host,
                              const History& history, const TrafficStats& traffic);
JsonArrayBuilder models_json(const RoutingTable& table, const ExtensionHost& host);

}  // namespace warmroute::console
