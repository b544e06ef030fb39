#include "simulation/replay/options.h"

#include <fmt/core.h>
#include <algorithm>
#include <array>

#include "lib/base/text.h"
#include "lib/flags/words.h"
#include "simulation/replay/find_engines.h"
#include "simulation/replay/learned_profile.h"
#include "simulation/replay/workloads.h"

namespace warmroute::replay {
namespace {

constexpr std::string_view kDefaultPolicies = "auto,roundrobin,loadaware";
constexpr double kSlowest = 0.001;
constexpr double kFastest = 1000;

flags::Parsed<> read_policies(std::string_view text, std::vector<Contender>& chosen) {
  const std::vector<Contender> all = contenders();
  std::vector<std::string> names = {"rivals"};
  for (const Contender& contender : all) names.emplace_back(contender.policy.name);
  chosen.clear();
  for (std::string_view name : split(text, ',')) {
    if (std::ranges::find(names, name) == names.end()) {
      return flags::unreadable(flags::not_a_choice(name, names));
    }
    for (const Contender& contender : all) {
      if (contender.policy.name == name || (contender.is_rival && name == "rivals")) {
        chosen.push_back(contender);
      }
    }
  }
  if (chosen.empty()) return flags::unreadable("name at least one policy");
  return {};
}

flags::Parsed<> read_speeds(std::string_view text, std::vector<double>& speeds) {
  speeds.clear();
  for (std::string_view item : split(text, ',')) {
    auto read = flags::real(speeds.emplace_back(), kSlowest, kFastest).assign(item);
    if (!read) return read;
  }
  if (speeds.empty()) return flags::unreadable("give at least one speed");
  return {};
}

flags::Value microseconds(const std::vector<double*>& times, std::string placeholder,
                          std::string_view count) {
  auto assign = [times, count](std::string_view text) -> flags::Parsed<> {
    const std::vector<std::string_view> items = split(text, ',');
    if (items.size() != times.size())
      return flags::unreadable(fmt::format("give {} numbers", count));
    for (size_t i = 0; i < times.size(); ++i) {
      if (auto read = flags::real(*times[i], 0, 1e7).assign(items[i]); !read) return read;
    }
    return {};
  };
  auto show = [times] {
    std::vector<std::string> items;
    items.reserve(times.size());
    for (const double* time : times) items.push_back(fmt::format("{}", *time));
    return flags::join(items, ",");
  };
  return {flags::Value::Kind::list, std::move(placeholder), assign, show};
}

flags::Parsed<> read_tuning(std::string_view text, automatic::Tuning& tuning) {
  const auto table = automatic::tuning_table();
  for (std::string_view item : split(text, ',')) {
    const std::string_view name = trim(item.substr(0, item.find('=')));
    const auto entry = std::ranges::find(table, name, &automatic::TuningEntry::name);
    if (entry == table.end()) {
      std::vector<std::string> names;
      for (const auto& each : table) names.emplace_back(each.name);
      return flags::unreadable(flags::not_a_choice(name, names));
    }
    auto read = flags::real(tuning.*entry->value, 0, 1e6).assign(item.substr(item.find('=') + 1));
    if (!read) return flags::unreadable(std::string(name) + ": " + read.error().message);
  }
  return {};
}

std::string show_tuning(const automatic::Tuning& tuning) {
  std::vector<std::string> items;
  for (const auto& [name, value] : automatic::tuning_table()) {
    if (tuning.*value != automatic::kTuning.*value)
      items.push_back(fmt::format("{}={}", name, tuning.*value));
  }
  return flags::join(items, ",");
}

void add_traffic_options(flags::Table& table, Options& options) {
  table.section("Traffic");
  table.operands(options.trace_paths);
  table.add("workload", flags::choice(options.workload, workload_names()),
            "Generate this traffic, sized to the engines, in place of a trace.");
  table.add("seed", flags::integer(options.seed), "Picks one of the draws of a workload.");
  table.add("block-tokens", flags::integer(options.block_tokens, 1, 1 << 20),
            "The tokens that one of the trace's hash_ids stands for.");
  table.add(
      "speedup", flags::real(options.scenario.speedup, 0.01, 1e6),
      "Requests arrive this many times as fast. A turn that follows another keeps its pause.");
  table.add("limit", flags::integer(options.limit, 1), "Replay only this many requests.");
  table.add("spread", flags::toggle(options.spread),
            "Space requests that share a timestamp evenly until the next one.");
  table.add("open-loop", flags::toggle(options.open_loop),
            "Send every turn at its timestamp, even if the turn before has no answer yet.");
  table.add("non-streaming", flags::real(options.non_streaming_share, 0, 1),
            "The share of requests whose engine stays silent until the reply is complete.");
  table.require([&options]() -> Result<> {
    if (options.trace_paths.size() + !options.workload.empty() == 1) return {};
    return fail("give one trace file, or --workload");
  });
}

void add_engine_options(flags::Table& table, Options& options) {
  table.section("Engines");
  table.add("engines", flags::integer(options.engine_count, 1, kMostEngines),
            "How many engines to model.");
  table.add("prefill-engines", flags::integer(options.scenario.prefill_engines),
            "How many of them have the prefill role. The others then decode.");
  table.require([&options]() -> Result<> {
    const size_t prefill_engines = options.scenario.prefill_engines;
    if (prefill_engines >= options.engine_count)
      return fail("--prefill-engines must be below --engines");
    if (prefill_engines > 0 && options.finds_engines)
      return fail("--find-engines does not go with --prefill-engines");
    return {};
  });
  table.add("engine-speeds",
            {flags::Value::Kind::list, "X,Y",
             [&options](std::string_view text) { return read_speeds(text, options.speeds); },
             [] { return "1"; }},
            "Speeds that the engines take in turn. 1 is Llama-3.1-8B on an H100.");
  table.add("engine-kv-tokens", flags::integer(options.profile.kv_capacity_tokens, 1, 1LL << 40),
            "The KV memory of each engine.");
  table.add("engine-context-cost", flags::real(options.profile.context_token_us, 0, 100),
            "The microseconds that each token of context adds to a decode step.");
  EngineProfile& profile = options.profile;
  table.add("engine-step-us",
            microseconds({&profile.step_us, &profile.prefill_token_us, &profile.decode_request_us,
                          &profile.attention_pair_us, &profile.context_token_us},
                         "A,B,C,D,E", "five"),
            "The microseconds of a step, a prefill token, a decoding request, an attention pair "
            "and a token of context.");
  table.add("engine-front-end-us",
            microseconds({&profile.request_us, &profile.prompt_token_us}, "A,B", "two"),
            "The microseconds before the scheduler sees a request: for each, and for each token of "
            "its prompt.");
  table.add("engine-transfer-us",
            microseconds({&profile.transfer_us, &profile.transfer_token_us}, "A,B", "two"),
            "The microseconds that a decode engine takes to get a prompt: for each, and for each "
            "token that it lacks.");
  table.add(
      "engine-timing",
      {flags::Value::Kind::text, "FILE",
       [&options](std::string_view path) -> flags::Parsed<> {
         const Result<> read = read_learned_profile(options.timing_path = path, options.profile);
         if (!read) return flags::unreadable(read.error());
         return {};
       },
       [&options] { return options.timing_path; }},
      "Take the times and the memory that a router has learnt, from its saved /metrics page.");
  table.add("engine-max-num-seqs", flags::integer(profile.max_running, 1, 1 << 20),
            "The most requests in a batch.");
  table.add("engine-max-num-batched-tokens", flags::integer(profile.step_tokens, 16, 1 << 24),
            "The most tokens in a step.");
  table.add("engine-max-loras", flags::integer(profile.adapter_slots, 0, 1024),
            "The most LoRA adapters in a batch. Loading one takes 0.1 s. With 0, any number are "
            "loaded at no cost.");
}

void add_router_options(flags::Table& table, Options& options) {
  Scenario& scenario = options.scenario;
  table.section("Router");
  table.add("routing-logic",
            {flags::Value::Kind::list, "A,B",
             [&options](std::string_view text) { return read_policies(text, options.policies); },
             [] { return std::string(kDefaultPolicies); }},
            "The policies to compare: the router's own, and sglang, dynamo, llm-d, sticky, lmetric "
            "and dualmap. `rivals` stands for those six.");
  using enum SplitRule::Kind;
  table.add("split-rule",
            flags::choice(scenario.split_rule.kind,
                          {{"always", always}, {"llm-d", llm_d}, {"dynamo", dynamo}}),
            "With --prefill-engines: when the rivals split a request.");
  table.add("split-busy-tokens", flags::integer(scenario.split_rule.busy_tokens),
            "Nor do they split if the prefill engine has more tokens than this queued. 0 sets no "
            "limit.");
  table.add("no-kv-events", flags::toggle(scenario.kv_events, false),
            "The engines publish no KV events.");
  table.add("no-tokenizer", flags::toggle(scenario.tokenizer, false),
            "The router's own policies see only a prompt's text.");
  table.add("signal-delay", flags::seconds(scenario.signal_delay),
            "How late KV events and scrapes arrive.");
  table.add("engine-stats-interval", flags::positive_seconds(scenario.scrape_interval),
            "Time between scrapes. llm-d and sticky scrape every 50 ms regardless.");
  table.add("replicas", flags::integer(scenario.replicas, 1, 16),
            "Deal the requests at random to this many routers.");
  table.add("no-sharing", flags::toggle(scenario.shares_load, false),
            "The replicas do not share their load.");
  table.add("queue-max-requests", flags::integer(scenario.queue.max_requests),
            "The most requests that may wait at the router. 0 turns holding off.");
  table.add("queue-max-wait", flags::positive_seconds(scenario.queue.max_wait),
            "The longest that a request may wait at the router.");
  table
      .add("goal-first-token", flags::seconds(scenario.goal.first_token),
           "The time within which a first token should come.")
      .default_is("2");
  table
      .add("goal-per-token", flags::seconds(scenario.goal.per_token),
           "The mean time that each later token should take at most.")
      .default_is("0.05");
  table.add("tune",
            {flags::Value::Kind::list, "NAME=X,...",
             [&scenario](std::string_view text) { return read_tuning(text, scenario.tuning); },
             [&scenario] { return show_tuning(scenario.tuning); }},
            "Change constants of auto, for experiments. An unknown name gets a list of them.");
}

void add_output_options(flags::Table& table, Options& options) {
  table.section("Output");
  table.add(
      "find-engines", flags::toggle(options.finds_engines),
      "Find the fewest engines with which each policy meets the goal, starting from --engines.");
  table.add("goal-share", flags::real(options.goal_share, 0.01, 1),
            "The share of requests that must meet the goal for that.");
  table.add("count-from", flags::seconds(options.count_from),
            "Count only the requests that arrive from this time of the replay on.");
  table.add("count-until", flags::seconds(options.count_until), "And before this one.")
      .default_is("the end");
  table.add("json", flags::toggle(options.json), "Print JSON in place of the table.");
  table.add("html", flags::text(options.html_path, "FILE"), "Also write a report with plots.");
  table.require([&options]() -> Result<> {
    if (options.finds_engines && options.scenario.fault.kind != Fault::Kind::none)
      return fail("--find-engines does not go with --fault");
    if (options.count_until > Duration() && options.count_until <= options.count_from)
      return fail("--count-until must be after --count-from");
    return {};
  });
}

void add_fault_options(flags::Table& table, Options& options) {
  using enum Fault::Kind;
  Fault& fault = options.scenario.fault;
  table.section("Fault");
  table.add("fault",
            flags::choice(fault.kind, {{"none", none},
                                       {"500", status_500},
                                       {"503", status_503},
                                       {"error-event", error_event},
                                       {"abort", abort},
                                       {"reset", reset},
                                       {"freeze", freeze},
                                       {"slow", slow}}),
            "What goes wrong with one engine.");
  table.add("fault-engine", flags::integer(fault.engine), "Which engine, counted from 0.");
  table.add("fault-from", flags::seconds(fault.from),
            "When the fault begins, in the time of the replay.");
  table.add("fault-until", flags::seconds(fault.until), "When it ends.");
  table.require([&options, &fault]() -> Result<> {
    if (fault.engine >= options.engine_count) return fail("--fault-engine must be below --engines");
    if (fault.until <= fault.from) return fail("--fault-until must be after --fault-from");
    return {};
  });
}

}  // namespace

flags::Table option_table(Options& options) {
  read_policies(kDefaultPolicies, options.policies);
  flags::Table table;
  add_traffic_options(table, options);
  add_engine_options(table, options);
  add_router_options(table, options);
  add_fault_options(table, options);
  add_output_options(table, options);
  return table;
}

}  // namespace warmroute::replay
