#pragma once

#include "config/settings.h"
#include "flags/table.h"

namespace warmroute {

// Every option of the router, tied to `settings`. It feeds flags, files, reload, help and
// docs/options.md.
flags::Table option_table(Settings& settings);

// Its sections, each in options_TOPIC.cpp.
void add_listener_options(flags::Table& table, Settings& settings);
void add_discovery_options(flags::Table& table, DiscoverySettings& settings);
void add_routing_options(flags::Table& table, Settings& settings);
void add_logging_options(flags::Table& table, Settings& settings);
void add_unbuilt_options(flags::Table& table, Settings& settings);

}  // namespace warmroute
