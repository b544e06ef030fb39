#include "app/demo/demo.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "app/demo/controls.h"
#include "app/demo/deployment.h"
#include "app/demo/traffic.h"
#include "lib/async/task_group.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

constexpr flags::Command kCommand{
    "warmroute demo", "[OPTIONS]",
    "Runs the router, modelled engines and chat traffic on loopback, beside a round-robin twin."};
constexpr Duration kRedrawPeriod = std::chrono::milliseconds(250);
constexpr Duration kReprintPeriod = std::chrono::seconds(5);

// The deployment on show, and a twin whose engines sicken, die and revive with its own.
class Comparison : public demo::Controls {
 public:
  flags::Parsed<> open(demo::Layout layout) {
    if (auto opened = routed.open(layout, make_control_routes(*this)); !opened) return opened;
    layout.port = 0;
    layout.routing_logic = "roundrobin";
    return twin.open(layout);
  }

  Result<> switch_policy(const std::string& name) override {
    return routed.switch_policy(name).map([this] {
      routed.restart_tally();
      twin.restart_tally();
    });
  }

  std::vector<EngineState> engines() const override {
    std::vector<EngineState> states;
    states.reserve(routed.engines().size());
    for (const auto& engine : routed.engines())
      states.push_back({engine->url(), engine->is_alive(), engine->sickness()});
    return states;
  }

  void set_alive(size_t engine, bool alive) override {
    has_done_harm_ |= !alive;
    routed.engines()[engine]->set_alive(alive);
    twin.engines()[engine]->set_alive(alive);
  }

  void set_sickness(size_t engine, demo::Sickness sickness) override {
    has_done_harm_ |= sickness != demo::Sickness::none;
    routed.engines()[engine]->set_sickness(sickness);
    twin.engines()[engine]->set_sickness(sickness);
  }

  const demo::Tally& routed_tally() const override { return routed.tally(); }
  const demo::Tally& twin_tally() const override { return twin.tally(); }

  // A visitor may have harmed every engine.
  bool went_well() const {
    return has_done_harm_ || routed.tally().failed + twin.tally().failed == 0;
  }

  demo::Deployment routed;
  demo::Deployment twin;

 private:
  bool has_done_harm_ = false;
};

void print(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

void introduce(const demo::Layout& layout, const std::string& url) {
  print(fmt::format(
      R"(
warmroute is at {0}, in front of {1} modelled engines.
{2} simulated users are chatting about long documents. For comparison, a twin
fleet gets the same chats in round robin. No GPU is in use: the engines model
vLLM's cache and timing, and answer in nonsense.

Watch it, switch its policy and make an engine sick in the console:

  {0}/console

Or try it from another terminal:

  curl -i {0}/v1/chat/completions \
    -H 'Content-Type: application/json' \
    -d '{{"model":"{3}","messages":[{{"role":"user","content":"Hello"}}]}}'

There are also /v1/models, /engines and /metrics. Ctrl-C stops the demo.

)",
      url, layout.engines, layout.users, demo::kModel));
}

// A terminal gets one table that is redrawn; a file gets a new one now and then.
Task<> show(demo::Deployment& routed, demo::Deployment& twin, Duration duration, bool redraws,
            Cancellation& stop) {
  TaskGroup running;
  running.spawn(routed.run(stop));
  running.spawn(twin.run(stop));

  const TimePoint end = deadline_after(Clock::now(), duration);
  std::string erase;
  while (!stop.cancelled()) {
    co_await sleep_until(std::min(end, Clock::now() + (redraws ? kRedrawPeriod : kReprintPeriod)),
                         &stop);
    if (Clock::now() >= end) stop.cancel();
    const std::string table = demo::summary(routed.tally(), twin.tally(), Clock::now());
    print(erase + table + "\n");
    if (redraws) erase = fmt::format("\r\x1b[{}A\x1b[J", std::ranges::count(table, '\n') + 1);
  }
  co_await running.join();
}

}  // namespace

int run_demo(flags::Arguments arguments) {
  demo::Layout layout;
  Duration duration{};
  flags::Table table;
  table.add("port", flags::integer(layout.port), "The router's port.").default_is("any free port");
  table.add("routing-logic", flags::text(layout.routing_logic, "POLICY"), "The policy to show.");
  table.add("engines", flags::integer(layout.engines, 1, 16), "Modelled engines in each fleet.");
  table.add("users", flags::integer(layout.users, 1, 1000), "Users who chat at the same time.");
  table.add("duration", flags::seconds(duration), "Stop after this long.")
      .default_is("until Ctrl-C");
  if (auto exit_code = flags::parse_or_explain(kCommand, table, arguments)) return *exit_code;
  const bool redraws = isatty(STDOUT_FILENO) == 1;
  // The warnings that follow a kill would tear the table.
  if (redraws) layout.log_level = log::Level::error;
  log::configure({.level = layout.log_level});

  Loop loop;
  Cancellation stop;
  for (int number : {SIGINT, SIGTERM}) loop.on_signal(number, [&] { stop.cancel(); });
  Comparison comparison;
  if (auto opened = comparison.open(layout); !opened) {
    return flags::report(kCommand.name, opened.error());
  }

  introduce(layout, comparison.routed.url());
  loop.run(show(comparison.routed, comparison.twin, duration, redraws, stop));
  return comparison.went_well() ? 0 : 1;
}

}  // namespace warmroute
