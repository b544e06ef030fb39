#include "app/demo/controls.h"

#include <algorithm>

#include "extensions/console/json.h"
#include "lib/async/mailbox.h"
#include "lib/json/json_builder.h"

namespace warmroute::demo {
namespace {

// The others need priorities, or engines with roles.
constexpr std::string_view kOfferedPolicies[] = {"auto",        "roundrobin", "session",
                                                 "prefixaware", "kvaware",    "loadaware"};

http::Response control_error(int status, std::string_view message) {
  return {status, openai_error(status, "invalid_request_error", message).body};
}

// Another site's page can send JSON only after a preflight, which the demo never grants, and it
// cannot hide its origin. Checking the Host header also defeats DNS rebinding.
bool is_from_own_page(const http::RequestHead& head) {
  const std::string origin = "http://" + std::string(head.find("host").value_or(""));
  const Result<Url> url = Url::parse(origin);
  const bool is_loopback =
      url && (url->host == "127.0.0.1" || url->host == "localhost" || url->host == "::1");
  return is_loopback && head.find("origin").value_or(origin) == origin &&
         starts_with_ignoring_case(head.find("content-type").value_or(""), "application/json");
}

JsonObjectBuilder tally_json(const Tally& tally) {
  const Served served = tally.total();
  JsonObjectBuilder json;
  json.set("policy", tally.policy).set("requests", served.requests).set("failed", tally.failed);
  json.set("prompt_tokens", served.prompt_tokens).set("cached_tokens", served.cached_tokens);
  return json.set("first_token_s", to_seconds(served.first_token_wait));
}

class ControlRoutes : public Extension {
 public:
  explicit ControlRoutes(Controls& controls) : controls_(controls) {}

  void attach(Routes& routes, Proxy& /*proxy*/) override {
    routes.add("GET", "/console/demo", Audience::admins, [this](Incoming incoming) {
      return answer(incoming.exchange, [this] { return describe(); });
    });
    routes.add("POST", "/console/demo", Audience::admins,
               [this](Incoming incoming) { return serve_order(incoming.exchange); });
  }

 private:
  Task<> serve_order(http::Exchange& exchange) {
    if (!is_from_own_page(exchange.head())) {
      co_await exchange.respond(control_error(
          403, "The demo takes orders only as JSON, from its own page at 127.0.0.1 or localhost."));
    } else if (auto body = co_await exchange.read_body()) {
      co_await answer(exchange, [this, order = std::string(body->view())] { return obey(order); });
    } else {
      co_await exchange.respond(http::refusal_for(body.error()));
    }
  }

  Task<> answer(http::Exchange& exchange, std::function<http::Response()> on_control_loop) {
    Mailbox<http::Response> reply;
    control_loop_->post([work = std::move(on_control_loop), sender = reply.sender()] {
      if (!sender.abandoned()) sender.send(work());
    });
    if (auto response = co_await reply.receive(kNever, &exchange.cancellation())) {
      co_await exchange.respond(std::move(*response));
    }
  }

  http::Response obey(std::string_view text) {
    const auto parsed = JsonView::parse(text);
    const JsonValue order = parsed ? parsed->root() : JsonValue();
    if (const auto policy = order["policy"].string()) {
      if (std::ranges::count(kOfferedPolicies, *policy) == 0) {
        return control_error(400, "The demo does not offer that policy.");
      }
      const Result<> switched = controls_.switch_policy(*policy);
      return switched ? describe() : control_error(409, switched.error());
    }
    const auto engines = controls_.engines();
    const auto engine = std::ranges::find(engines, order["engine"].string().value_or(""),
                                          &Controls::EngineState::url);
    const std::optional<bool> alive = order["alive"].boolean();
    const auto sickness =
        std::ranges::find(kSicknessNames, order["sickness"].string().value_or("")) -
        kSicknessNames.begin();
    if (engine == engines.end() || (!alive && sickness == std::ssize(kSicknessNames))) {
      return control_error(400, R"(Send {"policy": NAME}, {"engine": URL, "alive": BOOLEAN}, or )"
                                R"({"engine": URL, "sickness": "errors", "slow" or "none"}.)");
    }
    if (alive) {
      controls_.set_alive(engine - engines.begin(), *alive);
    } else {
      controls_.set_sickness(engine - engines.begin(), static_cast<Sickness>(sickness));
    }
    return describe();
  }

  http::Response describe() const {
    JsonArrayBuilder engines;
    for (const auto& engine : controls_.engines()) {
      JsonObjectBuilder json;
      json.set("url", engine.url).set("alive", engine.alive);
      engines.push(json.set("sickness", kSicknessNames[static_cast<size_t>(engine.sickness)]));
    }
    JsonObjectBuilder json;
    json.set("policies", kOfferedPolicies).set("engines", engines);
    json.set("routed", tally_json(controls_.routed_tally()));
    json.set("twin", tally_json(controls_.twin_tally()));
    return console::data_reply(200, json.take());
  }

  Controls& controls_;
  const std::shared_ptr<LoopInbox> control_loop_ = Loop::current().inbox();
};

}  // namespace

std::unique_ptr<Extension> make_control_routes(Controls& controls) {
  return std::make_unique<ControlRoutes>(controls);
}

}  // namespace warmroute::demo
