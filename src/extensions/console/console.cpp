#include "extensions/console/console.h"

#include "extensions/console/decision_log.h"
#include "extensions/console/explain.h"
#include "extensions/console/fleet_json.h"
#include "extensions/console/history.h"
#include "extensions/console/json.h"
#include "extensions/console/page.h"
#include "lib/base/uuid.h"
#include "lib/base/version.h"
#include "proxy/placer.h"
#include "proxy/routing.h"

namespace warmroute {
namespace console {
namespace {

class Console : public Extension {
 public:
  Console(const ConsoleSettings& settings, const ExtensionHost& host)
      : settings_(settings), host_(host) {}

  void attach(Routes& routes, Proxy& /*proxy*/) override {
    host_.placer.add_observer(decisions_);
    add_page_routes(routes);
    routes.add("GET", "/console/state", Audience::admins,
               [this](Incoming incoming) { return serve_state(incoming.exchange); });
    routes.add("POST", "/explain", Audience::admins,
               [this](Incoming incoming) { return serve_explain(std::move(incoming), host_); });
  }

  Task<> run(Cancellation& stop) override {
    do {
      history_.sample(*host_.routing.tables().get(), Clock::now());
    } while (co_await sleep_for(History::kPeriod, &stop));
  }

 private:
  Task<> serve_state(http::Exchange& exchange) {
    std::optional<std::string> json =
        co_await host_.workers.run([&] { return state_json(exchange.head().query); });
    co_await exchange.respond(
        json ? data_reply(200, std::move(*json))
             : data_reply(503,
                          openai_error(503, "router_overloaded", "The workers are busy.").body));
  }

  std::string state_json(std::string_view query) {
    // A reader's numbers mean nothing to another replica, or after a restart.
    const bool knows_us = query_parameter(query, "instance") == instance_;
    auto last_seen = [&](std::string_view name) -> uint64_t {
      const auto number = parse_integer(query_parameter(query, name).value_or(""));
      return knows_us ? std::max<int64_t>(number.value_or(0), 0) : 0;
    };
    const auto table = host_.routing.tables().get();
    JsonObjectBuilder json;
    json.set("instance", instance_).set("version", version()).set("policy", table->policy);
    json.set("rule", find_policy(table->policy)->summary)
        .set("demo", settings_.shows_demo_controls);
    json.set("engines", engines_json(*table->fleet, host_, history_));
    json.set("models", models_json(*table, host_));
    json.add("samples", history_.journal().json_after(last_seen("samples")));
    return json.add("decisions", decisions_.read_after(last_seen("decisions"), Clock::now()))
        .take();
  }

  const ConsoleSettings settings_;
  const ExtensionHost& host_;
  const std::string instance_ = random_uuid();
  DecisionLog decisions_;
  History history_;
};

}  // namespace
}  // namespace console

Result<std::unique_ptr<Extension>> open_console(const ConsoleSettings& settings,
                                                const ExtensionHost& host) {
  return std::make_unique<console::Console>(settings, host);
}

}  // namespace warmroute
