#include "app/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "app/certificates.h"
#include "app/check_engine.h"
#include "app/check_roles.h"
#include "app/check_routes.h"
#include "app/config/load.h"
#include "app/engine_tls.h"
#include "cache_index/index.h"
#include "discovery/kubernetes/kubernetes_discovery.h"
#include "extensions/access/client_keys.h"
#include "extensions/providers/providers_file.h"
#include "extensions/replicas/store.h"
#include "extensions/request_log/request_log.h"
#include "extensions/tracing/otel/tracing.h"
#include "extensions/tracing/sentry/sentry.h"
#include "lib/async/task_group.h"
#include "lib/flags/words.h"
#include "lib/json/json_builder.h"
#include "lib/telemetry/log.h"
#include "placement/policies/prefix_index.h"
#include "placement/table.h"
#include "protocol/request.h"
#include "tokenizer/tokenizers.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;
using enum Finding::Grade;

constexpr int kExitUnreachable = 3;
constexpr Duration kClusterTimeout = 12s;
// A tokenizer may have to be downloaded.
constexpr Duration kTokenizerTimeout = 60s;

Task<> wait_until(std::function<bool()> condition, Duration timeout) {
  for (TimePoint deadline = Clock::now() + timeout; !condition() && Clock::now() < deadline;) {
    co_await sleep_for(20ms);
  }
}

bool policy_needs_tokens(const Settings& settings) {
  PolicyContext context{settings.policy,
                        std::make_shared<PrefixIndex>(settings.policy.prefix_index_bytes),
                        std::make_shared<KvIndex>()};
  PromptNeed need = find_policy(settings.routing_logic)->make(context, "")->needs().prompt;
  return need == PromptNeed::tokens || need == PromptNeed::tokens_or_text;
}

class Checker {
 public:
  Checker(const Configuration& configuration, std::vector<Provider> providers,
          std::shared_ptr<const http::TlsContext> tls)
      : configuration_(configuration),
        settings_(configuration.settings),
        providers_(std::move(providers)),
        client_(resolver_, tls),
        access_{client_, settings_.proxy.engine_key, tls} {}

  Task<> run() {
    const std::string& file = configuration_.file_path();
    report({ok, "options",
            fmt::format("valid{}; the policy is {}", file.empty() ? "" : ", with " + file,
                        settings_.routing_logic)});
    for (const std::string& text : configuration_.warnings) report({warning, "options", text});
    if (settings_.discovery.mode == DiscoveryMode::kubernetes) {
      co_await check_engines(co_await list_cluster());
    } else {
      co_await check_engines(
          static_engines(settings_.discovery.static_list, settings_.discovery.dialect));
      check_aliases();
    }
    check_models();
    for (Finding& finding : check_roles(settings_, *fleet_.snapshot())) report(std::move(finding));
    mention_providers();
    for (Finding& finding : check_routes(settings_, fleet_.snapshot(), providers_))
      report(std::move(finding));
    mention_lmcache();
    if (!settings_.replicas.state_url.empty()) co_await check_store();
    if (policy_needs_tokens(settings_)) co_await check_tokenizers();
  }

  bool failed() const { return failed_; }

 private:
  void report(Finding finding) {
    failed_ |= finding.grade == failure;
    // Model names come from engines, and must not steer the terminal.
    std::ranges::replace_if(finding.text, [](unsigned char c) { return c < ' '; }, '?');
    std::string_view grade = finding.grade == ok        ? "ok"
                             : finding.grade == advice  ? "tip"
                             : finding.grade == warning ? "warn"
                                                        : "FAIL";
    fmt::print("{:<5} {:<10} {}\n", grade, finding.topic, finding.text);
    std::fflush(stdout);
  }

  Task<std::vector<StaticEngine>> list_cluster() {
    std::vector<StaticEngine> engines;
    if (Result<> usable = check_kubernetes_access(settings_.kubernetes); !usable) {
      report({failure, "cluster", usable.error()});
      co_return engines;
    }
    auto discovery =
        kubernetes_discovery_factory(settings_.kubernetes, fleet_)(access_, settings_.discovery);
    TaskGroup task;
    task.spawn(discovery->run(task.cancellation()));
    co_await wait_until(
        [&] { return !discovery->warning() && !fleet_.snapshot()->awaiting_models; },
        kClusterTimeout);
    std::optional<std::string> problem = discovery->warning();
    co_await task.stop();
    SharedSnapshot found = fleet_.snapshot();
    for (const Member& member : found->members)
      engines.push_back({.configured = *member.spec, .dialect = settings_.discovery.dialect});
    std::string count =
        fmt::format("ready engines that answer in namespace {}: {}",
                    flags::join(settings_.kubernetes.namespaces, ", "), engines.size());
    report({problem           ? failure
            : engines.empty() ? warning
                              : ok,
            "cluster", problem.value_or(count)});
    co_return engines;
  }

  // Leaves the fleet with what really answered.
  Task<> check_engines(std::vector<StaticEngine> engines) {
    std::vector<EngineInspection> results(engines.size());
    const bool uses_tokens = policy_needs_tokens(settings_);
    const auto inspect = [&](size_t i) -> Task<> {
      results[i] = co_await inspect_engine(engines[i], settings_, uses_tokens, access_, resolver_);
    };
    TaskGroup inspections;
    for (size_t i = 0; i < engines.size(); ++i) inspections.spawn(inspect(i));
    co_await inspections.join();
    Membership membership{.aliases = static_aliases(settings_.discovery.static_list)};
    for (EngineInspection& result : results) {
      for (Finding& finding : result.findings) report(std::move(finding));
      membership.engines.push_back(std::move(result.spec));
    }
    fleet_.set_membership(std::move(membership));
  }

  size_t engines_of(std::string_view model) const {
    const FleetModel* served = fleet_.snapshot()->find_model(model);
    return served == nullptr ? 0 : served->candidates->size();
  }

  bool is_of_provider(std::string_view name) const {
    auto has_name = [&](const Provider::Model& model) {
      return model.id == name || std::ranges::count(model.aliases, name) > 0;
    };
    return std::ranges::any_of(providers_, [&](const Provider& provider) {
      return std::ranges::any_of(provider.models, has_name);
    });
  }

  void check_aliases() {
    for (const auto& [alias, model] : static_aliases(settings_.discovery.static_list)) {
      bool is_served =
          engines_of(model) > 0 || is_of_provider(model) ||
          std::ranges::count(settings_.proxy.routes.plans, model, &RoutePlan::name) > 0;
      bool is_expected = std::ranges::count(settings_.discovery.expected_models, model) > 0;
      report({is_served || is_expected ? ok : failure, "alias",
              alias + " stands for " + model + (is_served ? "" : ", which no engine serves")});
    }
  }

  void check_models() {
    const std::vector<std::string>& expected = settings_.discovery.expected_models;
    std::set<std::string> names(expected.begin(), expected.end());
    SharedSnapshot fleet = fleet_.snapshot();
    for (const auto& [name, model] : fleet->models) names.insert(name);
    for (const std::string& name : names) {
      size_t count = engines_of(name);
      report({count > 0 ? ok : warning, "model",
              fmt::format("{} has {} engine{}", name, count, count == 1 ? "" : "s")});
    }
  }

  void mention_providers() {
    for (const Provider& provider : providers_) {
      report({ok, "provider", provider.name + " is valid in the file; it was not called"});
    }
  }

  void mention_lmcache() {
    const LmcacheSettings& lmcache = settings_.kv.lmcache;
    if (!lmcache.asked_for) return;
    report({warning, "feed",
            fmt::format("LMCache is not checked: its workers call the router, on port {}",
                        lmcache.controller_port)});
  }

  Task<> check_store() {
    const auto store = replicas::Store::open(settings_.replicas);
    if (!store) co_return report({failure, "store", store.error()});
    Cancellation never;
    const auto subscribed = co_await (*store)->subscribe(never);
    report({subscribed ? ok : failure, "store",
            (*store)->shown_url() + (subscribed ? " answers" : ": " + subscribed.error())});
  }

  Task<> check_engine_ids(Tokenizers& tokenizers, std::string model) {
    const std::string body = JsonObjectBuilder().set("model", model).set("prompt", "Hello").take();
    const auto request =
        Request::read(*find_route("/v1/completions"), std::make_shared<Bytes>(body), "", "");
    const SharedSnapshot snapshot = fleet_.snapshot();
    const FleetModel* served = snapshot->find_model(model);
    Cancellation never;
    if (!request || served == nullptr ||
        (co_await tokenizers.encode(*request, *served, client_, never)).ids) {
      co_return;
    }
    report({warning, "tokenizer", model + ": its engines give no token ids either"});
  }

  Task<> check_tokenizers() {
    Tokenizers tokenizers(settings_.tokenizers, settings_.proxy.engine_key, client_);
    tokenizers.set_enabled(true);
    tokenizers.follow(fleet_.snapshot());
    TaskGroup task;
    task.spawn(tokenizers.run(task.cancellation()));
    auto is_loading = [](const TokenizerStatus& status) { return status.source == "loading"; };
    co_await wait_until([&] { return std::ranges::none_of(tokenizers.status(), is_loading); },
                        kTokenizerTimeout);
    for (const TokenizerStatus& status : tokenizers.status()) {
      const bool is_by_engine = status.source == "engine";
      report({is_by_engine || is_loading(status) ? warning : ok, "tokenizer",
              fmt::format("{}: {} ({})", status.model, status.source, status.detail)});
      if (is_by_engine) co_await check_engine_ids(tokenizers, status.model);
    }
    co_await task.stop();
  }

  const Configuration& configuration_;
  const Settings& settings_;
  const std::vector<Provider> providers_;
  http::Resolver resolver_;
  http::Client client_;
  EngineAccess access_;
  Fleet fleet_;
  bool failed_ = false;
};

// Tries the certificate, the request log and the client keys as the router would.
Result<> check_files(const Settings& settings) {
  Certificates certificates;
  if (auto opened = certificates.open(settings); !opened) return fail(opened.error());
  const AccessSettings& access = settings.access;
  if (const std::string& path = settings.proxy.request_log; !path.empty()) {
    if (Result<> writable = check_request_log(path); !writable) return writable;
  }
  if (access.keys_path.empty()) return {};
  return check_client_keys(access.keys_path);
}

Result<> check_trace_destinations(Configuration& configuration) {
  const auto warnings = check_tracing(configuration.settings.otel);
  if (!warnings) return fail(warnings.error());
  std::ranges::copy(*warnings, std::back_inserter(configuration.warnings));
  return check_sentry(configuration.settings.sentry);
}

}  // namespace

int run_check(flags::Arguments arguments) {
  auto startup = load_settings(arguments);
  if (!startup) return flags::report("warmroute check", startup.error());
  if (startup->printout) {
    std::fputs(startup->printout->c_str(), stdout);
    return 0;
  }
  const Settings& settings = startup->configuration.settings;
  const std::string& path = settings.providers.config_path;
  const auto tls = engine_tls(settings);
  auto providers =
      tls.and_then([&](const SharedTls&) { return check_files(settings); })
          .and_then([&] { return check_trace_destinations(startup->configuration); })
          .and_then([&] {
            return path.empty() ? Result<std::vector<Provider>>() : read_providers_file(path);
          });
  if (!providers) return flags::report("warmroute check", {1, providers.error()});
  // The report says all that the log would.
  log::configure({.level = log::Level::critical});
  Loop loop;
  Checker checker(startup->configuration, std::move(*providers), *tls);
  loop.run(checker.run());
  return checker.failed() ? kExitUnreachable : 0;
}

}  // namespace warmroute
