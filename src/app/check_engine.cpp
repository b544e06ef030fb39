#include "app/check_engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "engines/vllm/engine_metrics.h"
#include "engines/vllm/event_address.h"
#include "engines/vllm/health_probe.h"
#include "lib/base/file.h"
#include "lib/flags/words.h"
#include "lib/net/socket.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;
using enum Finding::Grade;

constexpr Duration kCheckTimeout = 5s;

std::vector<std::string> names_of(const std::vector<ServedModel>& models) {
  std::vector<std::string> names;
  names.reserve(models.size());
  for (const ServedModel& model : models) names.push_back(model.name);
  return names;
}

// A ZeroMQ socket speaks first, and its greeting opens with 0xff.
Task<http::IoResult<>> read_zeromq_greeting(http::Address address, TimePoint deadline) {
  http::Descriptor descriptor = http::open_tcp_socket(address);
  if (!descriptor) co_return http::fail_with(http::Fault::unreachable, system_error_text(errno));
  http::Socket socket(std::move(descriptor));
  if (auto connected = co_await socket.connect(address, deadline, nullptr); !connected) {
    co_return connected;
  }
  char first = 0;
  while (socket.try_read({&first, 1}).status == http::Socket::Transfer::blocked) {
    if (co_await socket.unblocked(deadline, nullptr) != Woken::notified) break;
  }
  if (first == '\xff') co_return http::IoResult<>();
  co_return http::fail_with(http::Fault::malformed, "what listens there is not ZeroMQ");
}

Task<Finding> inspect_feed(std::string what, std::string host, uint16_t port,
                           http::Resolver& resolver) {
  TimePoint deadline = Clock::now() + kCheckTimeout;
  auto addresses = co_await resolver.resolve(host, deadline, nullptr);
  http::IoResult<> greeted = addresses.map([](const auto&) {});
  for (const http::Address& address : addresses.value_or(std::vector<http::Address>())) {
    greeted = co_await read_zeromq_greeting(address.with_port(port), deadline);
    if (greeted) break;
  }
  std::string feed = what + " at " + tcp_endpoint(host, port);
  co_return greeted ? Finding{ok, "feed", feed}
                    : Finding{failure, "feed", feed + ": " + greeted.error().cause};
}

Task<> inspect_feeds(const EngineSpec& spec, const KvEventSettings& settings,
                     http::Resolver& resolver, std::vector<Finding>& findings) {
  Result<EventAddress> address = EventAddress::parse(spec.kv_events_address);
  if (!address && settings.port) address = EventAddress{Url::parse(spec.url)->host, *settings.port};
  if (!address) co_return;
  findings.push_back(
      co_await inspect_feed("KV events of " + spec.url, address->host, address->port, resolver));
  if (auto port = address->replay_port ? address->replay_port : settings.replay_port) {
    findings.push_back(co_await inspect_feed("their replay", address->host, *port, resolver));
  }
}

Task<Finding> inspect_metrics(std::string url, const EngineAccess& access, Cancellation& stop) {
  auto page = co_await access.body_of(access.request(url, "/metrics", kCheckTimeout, stop));
  if (!page) co_return Finding{warning, "metrics", url + ": " + page.error()};
  EngineReport report = parse_engine_metrics(*page);
  if (report.kv_capacity_tokens == 0) {
    co_return Finding{warning, "metrics", url + " does not report the size of its KV cache"};
  }
  co_return Finding{ok, "metrics",
                    fmt::format("{} has a KV cache of {} tokens, in blocks of {}", url,
                                report.kv_capacity_tokens, report.block_tokens)};
}

Task<Finding> inspect_health(std::string url, ServedModel model, Duration timeout,
                             const EngineAccess& access, Cancellation& stop) {
  Result<> passed = co_await probe_model(access, url, model.name, model.type, timeout, stop);
  std::string check = fmt::format("{} request for {} on {}", model.type, model.name, url);
  co_return passed ? Finding{ok, "health", check}
                   : Finding{failure, "health", check + ": " + passed.error()};
}

}  // namespace

Task<EngineInspection> inspect_engine(StaticEngine engine, const Settings& settings,
                                      const EngineAccess& access, http::Resolver& resolver) {
  Cancellation never;
  const std::string& url = engine.configured.url;
  auto models = co_await fetch_models(access, url, kCheckTimeout, never);
  if (models && models->empty()) models = fail("it lists none");
  if (!models) {
    std::string hint = url.ends_with("/v1") ? ". Give the URL without /v1" : "";
    std::string text = url + ": cannot list its models: " + models.error() + hint;
    co_return EngineInspection{{.url = url}, {{failure, "engine", text}}};
  }
  std::vector<std::string> names = names_of(*models);
  EngineSpec spec = engine.with_cards(*models);
  std::vector<Finding> findings = {{ok, "engine", url + " serves " + flags::join(names, ", ")}};
  std::erase_if(spec.models, [&](const ServedModel& model) {
    if (std::ranges::count(names, model.name) > 0) return false;
    findings.push_back(
        {failure, "engine",
         url + " does not serve " + model.name + flags::suggestion(model.name, names)});
    return true;
  });
  findings.push_back(co_await inspect_metrics(url, access, never));
  co_await inspect_feeds(spec, settings.kv.events, resolver, findings);
  auto sleep_state = co_await fetch_is_sleeping(access, url, kCheckTimeout, never);
  bool asleep = sleep_state && sleep_state->value_or(false);
  if (asleep) findings.push_back({warning, "engine", url + " is asleep"});
  const HealthCheckSettings& checks = settings.discovery.health_checks;
  for (const ServedModel& model : spec.models) {
    if (!checks.enabled || asleep || model.type.empty()) continue;
    findings.push_back(co_await inspect_health(url, model, checks.timeout, access, never));
  }
  co_return EngineInspection{std::move(spec), std::move(findings)};
}

}  // namespace warmroute
