#include "app/router.h"

#include <algorithm>
#include <atomic>

#include "app/access_log.h"
#include "app/config/watcher.h"
#include "app/engine_tls.h"
#include "app/extensions.h"
#include "app/memory_watch.h"
#include "app/ports.h"
#include "app/process.h"
#include "cache_index/index.h"
#include "discovery/kubernetes/kubernetes_discovery.h"
#include "engines/kv_feeds.h"
#include "lib/base/resources.h"
#include "lib/base/version.h"
#include "lib/http/server_commons.h"
#include "lib/telemetry/host_metrics.h"
#include "lib/telemetry/log.h"
#include "placement/policies/prefix_index.h"
#include "proxy/metrics/traffic_report.h"
#include "proxy/routing.h"
#include "server/operator_routes.h"
#include "server/proxy_routes.h"
#include "server/status_routes.h"

namespace warmroute {
namespace {

constexpr size_t kMaxQueuedJobs = 1024;

Result<> check_discovery(const Settings& settings) {
  if (settings.discovery.mode != DiscoveryMode::kubernetes) return {};
  return check_kubernetes_access(settings.kubernetes);
}

}  // namespace

class Router::Parts {
 public:
  Parts(Configuration configuration, Ports ports, SharedTls tls)
      : settings_(configuration.settings),
        thread_count_(settings_.threads > 0 ? settings_.threads : usable_cores()),
        ports_(std::move(ports)),
        engine_tls_(std::move(tls)),
        keeper_(fleet_, {client_, settings_.proxy.engine_key, engine_tls_}, settings_.discovery,
                kubernetes_discovery_factory(settings_.kubernetes, fleet_)),
        routing_(traffic_, *find_policy(settings_.routing_logic),
                 {settings_.policy,
                  std::make_shared<PrefixIndex>(settings_.policy.prefix_index_bytes), kv_index_},
                 settings_.queue),
        dispatcher_(settings_.proxy, placer_, traffic_),
        watcher_(std::move(configuration), [this](const Settings& next) { return apply(next); }) {
    routing_.set_routes(settings_.proxy.routes);
    fleet_.observe([this](const SharedSnapshot& snapshot) {
      kv_index_->follow(snapshot);
      kv_feeds_.follow(snapshot);
      tokenizers_.follow(snapshot);
      routing_.follow(snapshot);
    });
    tokenizers_.set_enabled(routing_.needs_tokens(*find_policy(settings_.routing_logic)));
    add_proxy_routes(routes_, proxy_);
    add_sleep_routes(routes_, sleep_routes_);
    add_drain_routes(routes_, fleet_);
    add_adapter_routes(routes_, fleet_, keeper_);
    add_status_routes(
        routes_, {[this] { return health(); }, [this](MetricsWriter& out) { write_metrics(out); }},
        workers_);
  }

  uint16_t port() const { return ports_.http_port(); }
  void reload() {
    watcher_.reload_now();
    for (const auto& extension : extensions_.all) extension->on_hangup();
  }

  Result<> start_feeds(const Settings& settings) {
    const PolicyEntry& policy = *find_policy(settings.routing_logic);
    return kv_feeds_.start({routing_.needs_tokens(policy), policy.is_lmcache_controller},
                           settings.host);
  }
  Result<> start_feeds() { return start_feeds(settings_); }

  Result<> attach_extensions(std::unique_ptr<Extension> extra) {
    auto opened = open_extensions(settings_, host_, certificates_);
    if (!opened) return fail(opened.error());
    extensions_ = std::move(*opened);
    if (extra) extensions_.all.insert(extensions_.all.begin(), std::move(extra));
    for (const auto& extension : extensions_.all) extension->attach(routes_, proxy_);
    return add_extra_routes(routes_, proxy_, settings_.extra_routes);
  }

  Task<Result<>> run(Shutdown& shutdown) {
    for (const auto& extension : extensions_.all) {
      Result<> prepared = co_await extension->prepare(shutdown.stop);
      if (shutdown.stop.cancelled()) co_return Result<>();
      if (!prepared) co_return prepared;
    }
    TaskGroup background;
    background.spawn(keeper_.run(background.cancellation()));
    background.spawn(watcher_.run(background.cancellation()));
    background.spawn(tokenizers_.run(background.cancellation()));
    background.spawn(memory_.run(background.cancellation()));
    for (const auto& extension : extensions_.all)
      background.spawn(extension->run(background.cancellation()));
    if (settings_.log_stats) background.spawn(log_stats(background.cancellation()));

    ServingLoops loops(thread_count_, ports_.services(dispatch_, picker_, certificates_),
                       settings_.limits, commons_, [this] { return make_loop_context(); });
    log::info("warmroute {} places by {}, on {} threads", version(), settings_.routing_logic,
              thread_count_);
    if (settings_.memory_limit > 0)
      log::info("Staying within {} MiB of memory", settings_.memory_limit >> 20);
    ports_.log(settings_.host, certificates_);

    co_await sleep_until(kNever, &shutdown.stop);
    co_await drain(loops, shutdown);
    co_await background.stop();
    co_return Result<>();
  }

  Result<> apply(const Settings& next) {
    const bool kubernetes_changed = next.kubernetes != settings_.kubernetes;
    if (kubernetes_changed || next.discovery.mode != settings_.discovery.mode) {
      if (auto usable = check_discovery(next); !usable) return usable;
    }
    if (auto started = start_feeds(next); !started) return started;
    if (kubernetes_changed) {
      keeper_.replace_kubernetes(kubernetes_discovery_factory(next.kubernetes, fleet_));
    }
    keeper_.apply(next.discovery);
    routing_.set_policy(*find_policy(next.routing_logic), next.policy, next.queue);
    routing_.set_routes(next.proxy.routes);
    if (const auto warning = warning_of_routes(*routing_.tables().get()))
      log::warning("After the reload, {}", *warning);
    tokenizers_.set_enabled(routing_.needs_tokens(*find_policy(next.routing_logic)));
    for (const auto& reconfigure : extensions_.on_reload) reconfigure(next);
    log::configure(next.logging);
    settings_ = next;
    return {};
  }

 private:
  std::unique_ptr<LoopContext> make_loop_context() {
    return std::make_unique<LoopContext>(http::Client(resolver_, engine_tls_), routing_.tables(),
                                         traffic_);
  }

  Task<> drain(ServingLoops& loops, Shutdown& shutdown) {
    const Duration delay = shutdown.skip_delay ? Duration::zero() : settings_.drain_delay;
    draining_ = true;
    log::info("Draining: taking requests for {} s more, then waiting up to {} s for open ones",
              to_seconds(delay), to_seconds(settings_.drain_timeout));
    loops.discourage_keep_alive();
    co_await sleep_for(delay, &shutdown.hurry);
    co_await loops.drain(Clock::now() + settings_.drain_timeout, shutdown.hurry);
    log::info("Stopped");
  }

  Task<> log_stats(Cancellation& stop) {
    while (co_await sleep_for(settings_.log_stats_interval, &stop)) {
      log_traffic(traffic_, *fleet_.snapshot());
    }
  }

  Health health() const {
    Health health{.draining = draining_,
                  .has_fleet = fleet_.snapshot()->has_been_discovered,
                  .dynamic_config = watcher_.dynamic_config()};
    auto note = [&](std::optional<std::string> warning) {
      if (warning) health.warnings.push_back(std::move(*warning));
    };
    note(keeper_.warning());
    note(watcher_.warning());
    note(warning_of_routes(*routing_.tables().get()));
    for (const auto& extension : extensions_.all) note(extension->warning());
    return health;
  }

  void write_metrics(MetricsWriter& out) {
    write_traffic_metrics(traffic_, *fleet_.snapshot(), out);
    write_queue_metrics(*routing_.tables().get(), out);
    write_timing_metrics(*routing_.tables().get(), out);
    proxy_.usage().write_metrics(out);
    for (const auto& extension : extensions_.all) extension->write_metrics(out);
    commons_.write_metrics(out);
    picker_.write_metrics(out);
    memory_.write_metrics(out);
    tokenizers_.write_metrics(out);
    kv_index_->write_metrics(out);
    kv_feeds_.write_metrics(out);
    keeper_.write_metrics(out);
    watcher_.write_metrics(out);
    host_metrics_.write_metrics(out);
  }

  Settings settings_;
  const size_t thread_count_;
  const Ports ports_;
  Certificates certificates_;
  const SharedTls engine_tls_;
  std::atomic<bool> draining_ = false;

  http::ServerCommons commons_{settings_.limits, descriptors_for_connections()};
  http::Resolver resolver_;
  http::Client client_{resolver_, engine_tls_};
  WorkerPool workers_{"work", thread_count_ + 1, kMaxQueuedJobs};
  Fleet fleet_;
  FleetKeeper keeper_;
  Traffic traffic_{settings_.proxy.request_stats_window};
  Tokenizers tokenizers_{settings_.tokenizers, settings_.proxy.engine_key, client_};
  std::shared_ptr<KvIndex> kv_index_ = std::make_shared<KvIndex>(settings_.kv.index);
  KvFeeds kv_feeds_{*kv_index_, settings_.kv};
  MemoryWatch memory_{settings_.memory_limit, commons_.bodies, tokenizers_, *kv_index_, workers_};
  Routing routing_;
  Placer placer_{tokenizers_, *kv_index_};
  Dispatcher dispatcher_;
  Proxy proxy_{dispatcher_, workers_, settings_.limits, settings_.proxy.keep_alive,
               settings_.proxy.tenant_header};
  SleepRoutes sleep_routes_{fleet_, keeper_};
  Routes routes_{settings_.root_path};
  const Picker::Dispatch dispatch_ = [this, logged = settings_.access_log](http::Exchange& exchange,
                                                                           LoopContext& loop,
                                                                           Gateway* gateway) {
    return logged ? dispatch_and_log(routes_, exchange, loop, gateway)
                  : routes_.dispatch(exchange, loop, gateway);
  };
  Picker picker_{settings_.picker, dispatch_, [this] { return health(); }};
  ConfigWatcher watcher_;
  HostMetrics host_metrics_;
  const ExtensionHost host_{client_,          workers_,
                            fleet_,           routing_,
                            placer_,          dispatcher_,
                            tokenizers_,      kv_feeds_,
                            settings_.limits, [this] { return make_loop_context(); }};
  Extensions extensions_;
};

Result<std::unique_ptr<Router>> Router::open(Configuration configuration,
                                             std::unique_ptr<Extension> extra) {
  const Settings& settings = configuration.settings;
  if (auto usable = check_discovery(settings); !usable) return fail(usable.error());
  auto tls = engine_tls(settings);
  if (!tls) return fail(tls.error());
  auto ports = Ports::open(settings);
  if (!ports) return fail(ports.error());
  auto parts = std::make_unique<Parts>(std::move(configuration), std::move(*ports), *tls);
  if (auto started = parts->start_feeds(); !started) return fail(started.error());
  if (auto attached = parts->attach_extensions(std::move(extra)); !attached)
    return fail(attached.error());
  return std::unique_ptr<Router>(new Router(std::move(parts)));
}

Router::Router(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Router::~Router() = default;

uint16_t Router::port() const { return parts_->port(); }
Task<Result<>> Router::run(Shutdown& shutdown) { return parts_->run(shutdown); }
void Router::reload() { parts_->reload(); }
Result<> Router::apply(const Settings& settings) { return parts_->apply(settings); }

}  // namespace warmroute
