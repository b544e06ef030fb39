#include "app/config/load.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "app/config/config_file.h"
#include "app/config/help.h"
#include "app/config/memory_shares.h"
#include "app/config/options.h"
#include "app/config/python_router_flags.h"
#include "lib/base/environment.h"
#include "lib/base/file.h"
#include "lib/base/resources.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/base/version.h"
#include "lib/flags/completion.h"
#include "lib/flags/words.h"
#include "lib/json/json_builder.h"

namespace warmroute {
namespace {

using flags::Assignment;
using Assignments = std::vector<Assignment>;

bool sets(const Assignments& assignments, std::string_view name) {
  return std::ranges::count(assignments, name, &Assignment::name) > 0;
}

std::vector<std::string> texts_for(const Assignments& assignments, std::string_view name) {
  std::vector<std::string> texts;
  for (const Assignment& assignment : assignments) {
    if (assignment.name == name) texts.push_back(assignment.text);
  }
  return texts;
}

bool file_wins_over_flag(std::string_view name) {
  const auto* flag = std::ranges::find(kPythonRouterFlags, name, &PythonRouterFlag::name);
  return flag != std::end(kPythonRouterFlags) && flag->file_wins;
}

// A rule's message speaks of flags. Those that the file set are named as its keys, with the line.
std::string in_terms_of_file(std::string message, const Assignments& from_file) {
  size_t first_mention = std::string::npos;
  std::string place;
  for (const Assignment& assignment : from_file) {
    std::string flag = "--" + assignment.name;
    size_t at = (message + ' ').find(flag + ' ');
    at = std::min(at, message.find(flag + ':'));
    if (at == std::string::npos) continue;
    message.replace(at, flag.size(), key_of(assignment.name));
    if (at > first_mention) continue;
    first_mention = at;
    place = assignment.origin.substr(0, assignment.origin.rfind(' ') + 1);
  }
  return place + message;
}

void warn_of_unused_roles(Configuration& configuration) {
  const Settings& settings = configuration.settings;
  const std::vector<std::string>& labels = settings.discovery.static_list.model_labels;
  const PolicySettings& policy = settings.policy;
  for (const std::string& label : policy.prefill_model_labels) {
    if (std::ranges::count(policy.decode_model_labels, label) > 0) {
      configuration.warnings.push_back(fmt::format(
          "'{}' is in both --prefill-model-labels and --decode-model-labels, so auto does not "
          "split prompts off to its engines",
          label));
    }
  }
  if (settings.discovery.static_list.backends.empty()) return;
  for (const auto* wanted : {&policy.prefill_model_labels, &policy.decode_model_labels}) {
    for (const std::string& label : *wanted) {
      if (std::ranges::count(labels, label) > 0) continue;
      configuration.warnings.push_back(
          fmt::format("No backend has the role label '{}' in --static-model-labels{}", label,
                      flags::suggestion(label, labels)));
    }
  }
}

// A misspelt gate is ignored, so its feature's options are the only sign that it was wanted.
void warn_of_closed_gates(Configuration& configuration) {
  const auto warn = [&](std::string_view prefix, std::string_view gate) {
    const auto has_prefix = [&](const Assignment& each) { return each.name.starts_with(prefix); };
    if (std::ranges::any_of(configuration.from_flags, has_prefix) ||
        std::ranges::any_of(configuration.from_file, has_prefix)) {
      configuration.warnings.push_back(
          fmt::format("--{}* has no effect without --feature-gates {}=true", prefix, gate));
    }
  };
  const FeatureGates& gates = configuration.settings.gates;
  if (!gates.pii_detection()) warn("pii-", "PIIDetection");
  if (!gates.semantic_cache()) warn("semantic-cache-", "SemanticCache");
}

void warn_of_repeated_aliases(Configuration& configuration) {
  std::map<std::string_view, std::string_view> models;
  for (std::string_view pair : configuration.settings.discovery.static_list.aliases) {
    const std::string_view alias = trim(pair.substr(0, pair.find(':')));
    const std::string_view model = trim(pair.substr(pair.find(':') + 1));
    if (const std::string_view earlier = std::exchange(models[alias], model);
        !earlier.empty() && earlier != model) {
      configuration.warnings.push_back(
          fmt::format("--static-aliases names {} twice, and {} gets all of its requests. To split "
                      "them, use routes in the config file",
                      alias, model));
    }
  }
}

// Fills in the settings from the environment, the flags and the file.
flags::Parsed<> resolve(Configuration& configuration) {
  Settings& settings = configuration.settings = {};
  flags::Table table = option_table(settings);
  std::vector<std::string>& warnings = configuration.warnings;
  std::ranges::move(table.read_environment(), std::back_inserter(warnings));
  settings.proxy.engine_key = environment_variable("VLLM_API_KEY");
  settings.proxy.split_request_key = environment_variable("OPENAI_API_KEY");
  settings.callbacks.webhook_token = environment_variable("WARMROUTE_CALLBACK_TOKEN");
  if (auto assigned = flags::assign(table, configuration.from_flags); !assigned) return assigned;

  Assignments counting;
  for (const Assignment& assignment : configuration.from_file) {
    const std::string& name = assignment.name;
    bool has_flag = sets(configuration.from_flags, name);
    if (has_flag && !file_wins_over_flag(name)) continue;
    const flags::Value& value = table.find(name)->value;
    std::string before = has_flag ? value.show() : "";
    if (auto assigned = flags::assign(table, {&assignment, 1}); !assigned) {
      return flags::invalid(assigned.error().message);
    }
    if (has_flag && value.show() != before) {
      warnings.push_back(fmt::format("{} overrides --{}", assignment.origin, name));
    }
    counting.push_back(assignment);
  }
  auto is_given = [&](std::string_view name) {
    return sets(configuration.from_flags, name) || sets(counting, name);
  };
  static const size_t of_cgroup = cgroup_memory_limit();
  if (!is_given("memory-limit") && of_cgroup > 0)
    settings.memory_limit = std::max(of_cgroup, kLeastMemoryLimit);
  share_out_memory(settings, is_given);
  settings.proxy.connector = settings.discovery.dialect.connector;
  if (auto settled = settle_picker(settings, is_given, warnings); !settled) {
    return flags::invalid(in_terms_of_file(settled.error(), counting));
  }
  if (auto held = table.check_rules(); !held) {
    return flags::invalid(in_terms_of_file(held.error().message, counting));
  }
  if (settings.routing_logic == "priority") {
    warnings.emplace_back(
        "Engines honour priorities only if they run with --scheduling-policy priority");
  }
  if (settings.proxy.keep_alive.in_queue && settings.proxy.keep_alive.interval == Duration()) {
    warnings.emplace_back("--keep-alive-in-queue has no effect with --sse-keep-alive-interval 0");
  }
  if (!settings.proxy.tenant_header.empty() && !settings.access.keys_path.empty()) {
    warnings.emplace_back(
        "--tenant-header has no effect with --client-keys-file: a key names its tenant");
  }
  if (settings.memory_limit > 0 && settings.limits.max_buffered_bytes > settings.memory_limit) {
    warnings.emplace_back(
        "--max-buffered-size, --max-body-size or --queue-max-bytes allows more than the memory "
        "limit, so the router may not stay within it");
  }
  warn_of_repeated_aliases(configuration);
  warn_of_closed_gates(configuration);
  warn_of_unused_roles(configuration);
  return {};
}

Result<> read_keys(Configuration& configuration, const flags::Table& table, std::string text) {
  bool is_json = configuration.settings.yaml_config_path.empty();
  Result<ConfigFile> file = parse_config_file(table, configuration.file_path(),
                                              is_json ? FileFormat::json : FileFormat::yaml, text);
  if (!file) return fail(file.error());
  configuration.from_file = std::move(file->assignments);
  configuration.warnings = std::move(file->warnings);
  configuration.file_text = std::move(text);
  return {};
}

flags::Parsed<> read_named_file(Configuration& configuration) {
  Settings& settings = configuration.settings;
  flags::Table table = option_table(settings);
  if (auto assigned = flags::assign(table, configuration.from_flags); !assigned) return assigned;
  if (!settings.yaml_config_path.empty() && !settings.json_config_path.empty()) {
    return flags::unreadable("give --dynamic-config-yaml or --dynamic-config-json, not both");
  }
  if (configuration.file_path().empty()) return {};
  Result<> read = read_file(configuration.file_path()).and_then([&](std::string text) {
    return read_keys(configuration, table, std::move(text));
  });
  if (!read) return flags::invalid(read.error());
  return {};
}

std::string json_of(const flags::Value& value) {
  std::string text = value.show();
  if (text.empty()) return "null";
  bool is_bare =
      value.kind == flags::Value::Kind::number || value.kind == flags::Value::Kind::toggle;
  return is_bare ? text : json_string(text);
}

// Many webhooks have their secret in the path or the query.
std::string without_secrets(const std::string& callback_target) {
  const auto url = Url::parse(callback_target);
  if (!url) return callback_target;
  return fmt::format("{}://{}{}", url->tls ? "https" : "http", url->authority,
                     url->target.size() > 1 ? "/****" : url->target);
}

}  // namespace

flags::Parsed<Startup> load_settings(flags::Arguments arguments) {
  Settings defaults;
  flags::Table table = option_table(defaults);
  bool unused = false;
  table.section("Information");
  table.add("version", flags::toggle(unused), "Print the version and exit.").owns_prefixes = true;
  table.add("help-markdown", flags::toggle(unused), "Print the options as Markdown and exit.");

  if (auto candidates = flags::completions(table, arguments)) return Startup{std::move(candidates)};
  flags::Parsed<flags::CommandLine> line = flags::read_command_line(table, arguments);
  if (!line) return fail(line.error());
  if (line->wants_help) return Startup{router_help(table)};
  if (sets(line->assignments, "help-markdown")) return Startup{options_page(table)};
  // Without a number, --v is short for --version.
  if (sets(line->assignments, "version") ||
      texts_for(line->assignments, "v") == std::vector<std::string>{"true"})
    return Startup{fmt::format("warmroute {}\n", version())};

  Startup startup;
  Configuration& configuration = startup.configuration;
  configuration.from_flags = std::move(line->assignments);
  auto loaded = read_named_file(configuration).and_then([&] { return resolve(configuration); });
  if (!loaded) return fail(loaded.error());
  return startup;
}

Result<Configuration> reload_settings(const Configuration& running, std::string text) {
  // An editor that saves in place empties the file first.
  if (trim(text).empty()) return fail(running.file_path() + " is empty");
  Settings defaults;
  flags::Table table = option_table(defaults);
  Configuration next = running;
  if (Result<> read = read_keys(next, table, std::move(text)); !read) return fail(read.error());
  // Refuse a file that would fail at the next start, so that its author sees the error now.
  Configuration restarted = next;
  if (auto resolved = resolve(restarted); !resolved) return fail(resolved.error().message);

  for (const flags::Option& option : table.options()) {
    const std::string& name = option.name;
    if (option.is_reloadable || sets(running.from_flags, name)) continue;
    if (texts_for(next.from_file, name) == texts_for(running.from_file, name)) continue;
    next.warnings.push_back(fmt::format("The change of {} needs a restart", key_of(name)));
    auto is_for_option = [&](const Assignment& assignment) { return assignment.name == name; };
    std::erase_if(next.from_file, is_for_option);
    std::ranges::copy_if(running.from_file, std::back_inserter(next.from_file), is_for_option);
  }
  if (auto resolved = resolve(next); !resolved) return fail(resolved.error().message);
  return next;
}

std::string dynamic_config_json(const Settings& settings) {
  Settings shown = settings;
  shown.callbacks.target = without_secrets(settings.callbacks.target);
  flags::Table table = option_table(shown);
  std::map<std::string, std::string> sorted;
  for (const flags::Option& option : table.options()) {
    if (option.is_reloadable) sorted[key_of(option.name)] = json_of(option.value);
  }
  JsonObjectBuilder json;
  for (const auto& [key, value] : sorted) json.set(key, JsonValue(value));
  return json.take();
}

}  // namespace warmroute
