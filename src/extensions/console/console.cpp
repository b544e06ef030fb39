#include "extensions/console/console.h"

#include "extensions/console/decision_log.h"
#include "extensions/console/explain.h"
#include "extensions/console/fleet_json.h"
#include "extensions/console/history.h"
#include "extensions/console/json.h"
#include "extensions/console/page.h"
#include "extensions/console/request_ids.h"
#include "extensions/console/request_search.h"
#include "extensions/console/traffic_json.h"
#include "lib/base/uuid.h"
#include "lib/base/version.h"
#include "proxy/placer.h"
#include "proxy/routing.h"

namespace warmroute {
namespace console {
namespace {

class Console final : public Extension, RecordObserver {
 public:
  Console(const ConsoleSettings& settings, const ExtensionHost& host)
      : settings_(settings), host_(host) {}

  void attach(Routes& routes, Proxy& proxy) override {
    proxy.add_record_observer(*this);
    host_.placer.add_observer(decisions_);
    add_page_routes(routes);
    routes.add("GET", "/console/state", Audience::admins,
               [this](Incoming incoming) { return serve(incoming.exchange, &Console::state); });
    routes.add("GET", "/console/requests", Audience::admins,
               [this](Incoming incoming) { return serve(incoming.exchange, &Console::search); });
    routes.add("POST", "/explain", Audience::admins,
               [this](Incoming incoming) { return serve_explain(std::move(incoming), host_); });
  }

  Task<> run(Cancellation& stop) override {
    do {
      const TimePoint now = Clock::now();
      history_.sample(*host_.routing.tables().get(), traffic_.totals(), now);
      traffic_.forget_idle(now);
    } while (co_await sleep_for(History::kPeriod, &stop));
  }

 private:
  void on_record(const RequestRecord& record) override {
    requests_.add(record, /*is_slow=*/traffic_.add(record, Clock::now()));
  }

  Task<> serve(http::Exchange& exchange, http::Response (Console::*answer)(std::string_view)) {
    std::optional<http::Response> response =
        co_await host_.workers.run([&] { return (this->*answer)(exchange.head().query); });
    if (!response) {
      response =
          data_reply(503, openai_error(503, "router_overloaded", "The workers are busy.").body);
    }
    co_await exchange.respond(std::move(*response));
  }

  http::Response search(std::string_view query) {
    const bool shows_ids = shows_request_ids(host_.routing.tables().get()->settings);
    return search_requests(query, requests_, decisions_, shows_ids);
  }

  http::Response state(std::string_view query) {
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
    json.set("engines", engines_json(*table, host_, history_, traffic_));
    const TimePoint now = Clock::now();
    json.set("routes", traffic_json(traffic_.routes(now)));
    json.set("tenants", traffic_json(traffic_.tenants(now)));
    json.set("models", models_json(*table, host_));
    json.add("samples", history_.journal().json_after(last_seen("samples")));
    json.add("decisions", decisions_.read_after(last_seen("decisions"), now));
    return data_reply(200, json.take());
  }

  const ConsoleSettings settings_;
  const ExtensionHost& host_;
  const std::string instance_ = random_uuid();
  DecisionLog decisions_;
  History history_;
  TrafficStats traffic_;
  RequestStore requests_;
};

}  // namespace
}  // namespace console

Result<std::unique_ptr<Extension>> open_console(const ConsoleSettings& settings,
                                                const ExtensionHost& host) {
  return std::make_unique<console::Console>(settings, host);
}

}  // namespace warmroute
