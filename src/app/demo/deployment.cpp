#include "app/demo/deployment.h"

#include <fmt/core.h>

#include "app/demo/traffic.h"
#include "lib/async/task_group.h"
#include "lib/flags/words.h"
#include "lib/http/client.h"

namespace warmroute::demo {
namespace {

// With fewer, a canary would leave the policy no choice to show.
constexpr size_t kLeastEnginesForCanary = 3;

// Each engine's share of the conversations is the same.
RoutePlan canary_route(size_t engines) {
  auto target = [](const std::string& label, size_t weight) {
    return RouteTarget{.model = std::string(kModel),
                       .labels = {label},
                       .weight = static_cast<double>(weight),
                       .name = fmt::format("{}@{}", kModel, label)};
  };
  return {.name = std::string(kModel),
          .targets = {target("stable", engines - 1), target("canary", 1)}};
}

}  // namespace

flags::Parsed<> Deployment::open(const Layout& layout, std::unique_ptr<Extension> controls) {
  layout_ = layout;
  restart_tally();
  while (engines_.size() < layout.engines) {
    auto engine = MortalEngine::open();
    if (!engine) return flags::invalid(engine.error());
    engines_.push_back(std::move(*engine));
  }
  auto configuration = configure_router(layout.routing_logic);
  if (!configuration) return fail(configuration.error());
  if (controls) configuration->settings.console = {.enabled = true, .shows_demo_controls = true};
  auto router = Router::open(std::move(*configuration), std::move(controls));
  if (!router) return flags::invalid(router.error());
  router_ = std::move(*router);
  return {};
}

// Stops the users, then the router, then the engines, so that none sees another fail.
Task<> Deployment::run(Cancellation& stop) {
  http::Resolver resolver;
  http::Client client(resolver);
  TaskGroup engines, router, users;
  for (auto& engine : engines_) engines.spawn(engine->run(client, engines.cancellation()));
  Router::Shutdown shutdown{.skip_delay = true};
  router.spawn(serve(shutdown));
  for (uint32_t user = 0; user < layout_.users; ++user) {
    users.spawn(simulate_user(user, client, url() + "/v1/chat/completions", tally_, stop));
  }
  co_await users.join();
  shutdown.stop.cancel();
  shutdown.hurry.cancel();
  co_await router.join();
  co_await engines.stop();
}

Result<> Deployment::switch_policy(const std::string& name) {
  const auto configuration = configure_router(name);
  if (!configuration) return fail(configuration.error().message);
  if (Result<> applied = router_->apply(configuration->settings); !applied) return applied;
  layout_.routing_logic = name;
  return {};
}

std::string Deployment::url() const { return fmt::format("http://127.0.0.1:{}", router_->port()); }

Task<> Deployment::serve(Router::Shutdown& shutdown) {
  if (Result<> served = co_await router_->run(shutdown); !served) {
    log::write(log::Level::critical, served.error());
  }
}

flags::Parsed<Configuration> Deployment::configure_router(const std::string& routing_logic) const {
  std::vector<std::string> urls, feeds;
  for (const auto& engine : engines_) {
    urls.push_back(engine->url());
    feeds.push_back(engine->events_endpoint());
  }
  const std::vector<std::string> models(urls.size(), std::string(kModel));
  const bool has_canary = urls.size() >= kLeastEnginesForCanary;
  std::vector<std::string> labels(urls.size(), "stable");
  if (has_canary) labels.back() = "canary";
  const std::vector<std::string> words = {
      "--host=127.0.0.1",
      "--threads=1",
      "--session-key=user",
      "--engine-stats-interval=1",
      "--resume-streams",
      "--port=" + std::to_string(layout_.port),
      "--routing-logic=" + routing_logic,
      "--static-backends=" + flags::join(urls, ","),
      "--static-models=" + flags::join(models, ","),
      "--static-model-labels=" + flags::join(labels, ","),
      fmt::format("--tenant-header={}", kTenantHeader),
      "--static-kv-events=" + flags::join(feeds, ","),
      fmt::format("--tokenizer={}=engine", kModel),
  };
  auto startup = load_settings(std::vector<std::string_view>(words.begin(), words.end()));
  if (!startup) return fail(startup.error());
  Settings& settings = startup->configuration.settings;
  if (has_canary) settings.proxy.routes.plans = {canary_route(urls.size())};
  settings.logging.level = layout_.log_level;
  // Some policies start LMCache's controller, whose usual port may be taken.
  settings.kv.lmcache.controller_port = 0;
  return std::move(startup->configuration);
}

}  // namespace warmroute::demo
