#pragma once

#include <string>

#include "extensions/console/history.h"
#include "server/extension_host.h"

// Arrays for the page's tables. Any thread; a large fleet takes milliseconds.
namespace warmroute::console {

std::string engines_json(const Snapshot& fleet, const ExtensionHost& host, const History& history);
std::string models_json(const RoutingTable& table, const ExtensionHost& host);

}  // namespace warmroute::console
