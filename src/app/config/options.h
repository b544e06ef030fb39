#pragma once

#include "app/config/settings.h"
#include "lib/flags/table.h"

namespace warmroute {

// Every option of the router, tied to `settings`. It feeds flags, files, reload, help and
// docs/options.md.
flags::Table option_table(Settings& settings);

// Adds an option that a change of the config file sets without a restart.
flags::Option& add_reloadable(flags::Table& table, std::string name, flags::Value value,
                              std::string help);

flags::Value port_list(std::vector<uint16_t>& target);

// Turns the flags of llm-d's picker into the settings that they stand for, and says which flags
// and features have no effect on picked requests.
Result<> settle_picker(Settings& settings, const std::function<bool(std::string_view)>& is_given,
                       std::vector<std::string>& warnings);

// The table's sections.
void add_listener_options(flags::Table& table, Settings& settings);
void add_serving_options(flags::Table& table, Settings& settings);
void add_discovery_options(flags::Table& table, DiscoverySettings& settings);
void add_kubernetes_options(flags::Table& table, KubernetesSettings& settings);
void add_picker_options(flags::Table& table, Settings& settings);
void add_routing_options(flags::Table& table, Settings& settings);
void add_tokenizer_options(flags::Table& table, TokenizerSettings& settings);
void add_kv_options(flags::Table& table, KvSettings& settings);
void add_logging_options(flags::Table& table, Settings& settings);
void add_gate_options(flags::Table& table, FeatureGates& gates);

}  // namespace warmroute
