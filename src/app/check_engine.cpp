#include "app/check_engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "app/check_advice.h"
#include "engines/dialect.h"
#include "engines/events/event_address.h"
#include "engines/health_probe.h"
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

Task<> inspect_feeds(const EngineSpec& spec, const KvEventSettings& settings, EngineReport report,
                     http::Resolver& resolver, std::vector<Finding>& findings) {
  for (const auto& [host, port, replay_port] : event_addresses(spec, settings, report)) {
    findings.push_back(co_await inspect_feed("KV events of " + spec.url, host, port, resolver));
    if (replay_port)
      findings.push_back(co_await inspect_feed("their replay", host, *replay_port, resolver));
    const auto& stated = spec.traits.event_sources;
    if (!stated.empty() && std::ranges::count(stated, port, &EventAddress::port) == 0) {
      findings.push_back({warning, "feed",
                          fmt::format("{} says that it publishes on port {}, not {}", spec.url,
                                      stated.front().port, port)});
    }
  }
}

Finding inspect_report(const std::string& url, const Result<EngineReport>& report) {
  if (!report) return {warning, "metrics", url + ": " + report.error()};
  if (report->kv_capacity_tokens == 0 && report->batch_slots > 0)
    return {ok, "metrics", fmt::format("{} has {} slots", url, report->batch_slots)};
  if (report->kv_capacity_tokens == 0)
    return {warning, "metrics", url + " does not report the size of its KV cache"};
  const uint32_t block = report->block_tokens;
  return {ok, "metrics",
          fmt::format("{} has a KV cache of {} tokens{}", url, report->kv_capacity_tokens,
                      block > 0 ? fmt::format(", in blocks of {}", block) : "")};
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
                                      bool uses_tokens, const EngineAccess& access,
                                      http::Resolver& resolver) {
  Cancellation never;
  const std::string& url = engine.configured.url;
  const EngineProbe probe{access, url, kCheckTimeout, never};
  auto described = co_await describe_engine(probe, engine.dialect);
  if (described && described->models.empty()) described = fail("it lists none");
  if (!described) {
    std::string hint = url.ends_with("/v1") ? ". Give the URL without /v1" : "";
    std::string text = url + ": cannot list its models: " + described.error() + hint;
    co_return EngineInspection{{.url = url}, {{failure, "engine", text}}};
  }
  std::vector<std::string> names = names_of(described->models);
  EngineSpec spec = engine.described_by(*described);
  const Dialect& dialect = dialect_of(spec.traits.kind);
  std::vector<Finding> findings = {{ok, "engine", url + " serves " + flags::join(names, ", ")}};
  if (spec.traits.kind != EngineKind::vllm)
    findings.push_back({ok, "engine", fmt::format("{} is of the kind {}", url, dialect.name())});
  std::erase_if(spec.models, [&](const ServedModel& model) {
    if (std::ranges::count(names, model.name) > 0) return false;
    findings.push_back(
        {failure, "engine",
         url + " does not serve " + model.name + flags::suggestion(model.name, names)});
    return true;
  });
  const Result<EngineReport> report = co_await dialect.read_report(probe);
  findings.push_back(inspect_report(url, report));
  co_await inspect_feeds(spec, settings.kv.events, report.value_or(EngineReport()), resolver,
                         findings);
  auto sleep_state = co_await fetch_is_sleeping(access, url, kCheckTimeout, never);
  bool asleep = sleep_state && sleep_state->value_or(false);
  if (asleep) findings.push_back({warning, "engine", url + " is asleep"});
  const HealthCheckSettings& checks = settings.discovery.health_checks;
  for (const ServedModel& model : spec.models) {
    if (!checks.enabled || asleep || model.type.empty()) continue;
    findings.push_back(co_await inspect_health(url, model, checks.timeout, access, never));
  }
  if (uses_tokens && !asleep)
    co_await advise_on_engine(probe, spec, settings.kv.events, report.value_or(EngineReport()),
                              findings);
  co_return EngineInspection{std::move(spec), std::move(findings)};
}

}  // namespace warmroute
