#include "discovery/kubernetes/kubernetes_discovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>

#include "discovery/kubernetes/cluster_access.h"
#include "discovery/kubernetes/engine_tracker.h"
#include "discovery/kubernetes/inference_pool.h"
#include "discovery/kubernetes/watcher.h"
#include "lib/base/environment.h"
#include "lib/base/url.h"
#include "lib/json/json_builder.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace kubernetes {
namespace {

// The engines of one namespace.
struct Space {
  const Watcher& engines() const { return watchers.front(); }

  std::string name;
  std::deque<Watcher> watchers;  // the pods; or the services, then their endpoints
};

class KubernetesDiscovery final : public Discovery {
 public:
  KubernetesDiscovery(KubernetesSettings settings, const DiscoverySettings& common, Fleet& fleet,
                      const EngineAccess& access)
      : settings_(std::move(settings)),
        api_(access.client, settings_.service_account_folder),
        tracker_(settings_, common, fleet, access) {
    for (const std::string& name : settings_.namespaces) {
      Space& space = spaces_.emplace_back(name);
      add_watcher(space, by_pod() ? kPods : kServices, settings_.label_selector);
      // Endpoints that no controller made need not carry their service's labels.
      if (!by_pod()) add_watcher(space, kEndpoints, "");
    }
    if (has_pool()) add_pool_watchers();
  }

  Task<> run(Cancellation& stop) override {
    // The tracker stops last, since a watcher may hand it one more event.
    TaskGroup tracking;
    tracking.spawn(tracker_.run(tracking.cancellation()));
    TaskGroup tasks;
    tasks.spawn(write_sleep_labels(stop));
    for (Watcher* watcher : watchers_) tasks.spawn(run_watcher(*watcher, stop));
    co_await tasks.join();
    co_await tracking.stop();
  }

  void on_sleep_changed(const std::string& name, bool asleep) override {
    const Target* target = tracker_.find(name);
    if (target == nullptr) return;
    unwritten_sleep_labels_[target->api_path] = asleep;
    label_writer_.notify();
  }

  void on_models_listed(const EngineSpec& member, const std::vector<ServedModel>& models,
                        TimePoint asked_at) override {
    tracker_.on_models_listed(member, models, asked_at);
  }

  std::optional<std::string> warning() const override {
    if (auto warning = pool_warning_.get()) return warning;
    for (const Watcher* watcher : watchers_) {
      if (auto warning = watcher->warning()) return warning;
    }
    return std::nullopt;
  }

  void write_metrics(MetricsWriter& out) const override {
    auto sample_each = [&](auto read, auto combine) {
      std::map<std::string_view, double> by_resource;
      for (const Watcher* watcher : watchers_) {
        double& value = by_resource[watcher->set().resource.plural];
        value = combine(value, static_cast<double>(read(*watcher)));
      }
      for (auto [resource, value] : by_resource) out.sample({{"resource", resource}}, value);
    };
    out.gauge("warmroute_kubernetes_watch_stale", "1 while changes in the cluster go unseen.");
    sample_each([](const Watcher& watcher) { return watcher.warning().has_value(); },
                std::ranges::max);
    out.counter("warmroute_kubernetes_lists_total", "Whole lists read from the API server.");
    sample_each([](const Watcher& watcher) { return watcher.lists().value(); }, std::plus());
    out.counter("warmroute_kubernetes_failures_total", "Lists and watches that failed.");
    sample_each([](const Watcher& watcher) { return watcher.failures().value(); }, std::plus());
  }

 private:
  bool by_pod() const { return settings_.addressing == KubernetesAddressing::pod_ip; }

  bool has_pool() const { return !settings_.pool_name.empty(); }

  void add_watcher(Space& space, const Resource& resource, const std::string& selector) {
    watchers_.push_back(&space.watchers.emplace_back(
        api_, WatchedSet{resource, space.name, selector, settings_.watch_timeout_s},
        Watcher::Listener{[this, &space](const std::string& name) { reconcile(space, name); },
                          [this] { note_listed(); }}));
  }

  // They go first, since the pods cannot be listed until the pool is known.
  void add_pool_watchers() {
    auto add = [&](std::optional<Watcher>& watcher, const Resource& resource, auto follow) {
      watcher.emplace(api_,
                      WatchedSet{resource, spaces_.front().name, "", settings_.watch_timeout_s},
                      Watcher::Listener{[follow](const std::string& /*name*/) { follow(); },
                                        [this, follow] {
                                          follow();
                                          note_listed();
                                        }});
      watchers_.insert(watchers_.begin(), &*watcher);
    };
    add(rewrites_, kInferenceModelRewrites, [this] { follow_rules(); });
    add(objectives_, kInferenceObjectives, [this] { follow_rules(); });
    add(pools_, kInferencePools, [this] { follow_pool(); });
    ports_.clear();
  }

  Task<> run_watcher(Watcher& watcher, Cancellation& stop) {
    while (&watcher == &spaces_.front().engines() && ports_.empty() && !stop.cancelled())
      co_await pool_found_.wait(kNever, &stop);
    co_await watcher.run(stop);
  }

  void note_listed() {
    if (std::ranges::all_of(watchers_, &Watcher::has_listed)) tracker_.note_listed();
  }

  void follow_rules() {
    if (const Object* pool = pools_->find(settings_.pool_name))
      tracker_.set_pool_rules(read_pool_rules(*pool, objectives_->objects(), rewrites_->objects()));
  }

  void follow_pool() {
    follow_rules();
    Space& space = spaces_.front();
    Watcher& pods = space.watchers.front();
    const Object* object = pools_->find(settings_.pool_name);
    const std::optional<InferencePool> pool = object != nullptr ? read_pool(*object) : std::nullopt;
    if (pool) {
      pool_warning_.clear();
      pods.select(pool->label_selector);
      pool_found_.notify();
    } else if (pool_warning_.set(
                   fmt::format("InferencePool {} {} in namespace {}", settings_.pool_name,
                               object != nullptr ? "has no selector or no ports" : "does not exist",
                               space.name))) {
      log::warning("{}", *pool_warning_.get());
    }

    const auto earlier = std::exchange(ports_, pool ? pool->ports : std::vector<uint16_t>());
    if (earlier == ports_) return;
    for (const auto& [name, pod] : pods.objects()) {
      for (uint16_t port : earlier) {
        if (std::ranges::count(ports_, port) == 0) tracker_.forget(engine_name(space, name, port));
      }
      reconcile(space, name);
    }
  }

  void reconcile(const Space& space, const std::string& name) {
    auto finds_it_ready = [&](const Watcher& watcher) { return watcher.is_ready(name); };
    const bool is_engine =
        std::ranges::all_of(space.watchers, finds_it_ready) && !is_own_pod(space, name);
    const Object* object = space.engines().find(name);
    for (uint16_t port : ports_) {
      is_engine&& serves_port(*object, port) ? track(space, *object, port)
                                             : tracker_.forget(engine_name(space, name, port));
    }
  }

  void track(const Space& space, const Object& object, uint16_t port) {
    std::string name = engine_name(space, object.name, port);
    std::string url = "http://" + join_host_port(host_of(space, object), port);
    if (auto parsed = Url::parse(url); !parsed) {
      log::warning("Ignoring {}: {}", name, parsed.error());
      return tracker_.forget(name);
    }
    const WatchedSet& set = space.engines().set();
    tracker_.track({std::move(name), object.uid, object.created_at, std::move(url), object.label,
                    object.role, set.path(set.resource) + "/" + percent_encode(object.name)});
  }

  // An engine's id comes from its name, so those of the first namespace and port stay plain. A
  // pool's ports can change, so its engines always have theirs in the name.
  std::string engine_name(const Space& space, const std::string& name, uint16_t port) const {
    return (&space == &spaces_.front() ? "" : space.name + "/") + name +
           (!has_pool() && port == ports_.front() ? "" : fmt::format(":{}", port));
  }

  // A wide selector matches the router too, and it answers /v1/models as an engine would.
  bool is_own_pod(const Space& space, const std::string& name) const {
    return by_pod() && api_.own_namespace() == space.name &&
           name == environment_variable("HOSTNAME");
  }

  std::string host_of(const Space& space, const Object& object) const {
    if (by_pod()) return object.ip;
    // A bare service name resolves only within the router's own namespace.
    const std::string& own = api_.own_namespace();
    const bool is_near = own.empty() ? spaces_.size() == 1 : own == space.name;
    return is_near ? object.name : fmt::format("{}.{}", object.name, space.name);
  }

  // The label is never read. Its event makes other replicas ask the engine at once.
  Task<> write_sleep_labels(Cancellation& stop) {
    while (!stop.cancelled()) {
      if (unwritten_sleep_labels_.empty()) {
        co_await label_writer_.wait(kNever, &stop);
        continue;
      }
      auto label = unwritten_sleep_labels_.extract(unwritten_sleep_labels_.begin());
      JsonObjectBuilder labels;  // in a merge patch, null removes a label
      labels.set("sleeping", null_if_empty(label.mapped() ? "true" : ""));
      auto written = co_await api_.merge_patch(
          label.key(),
          JsonObjectBuilder().set("metadata", JsonObjectBuilder().set("labels", labels)).take(),
          stop);
      if (written || stop.cancelled()) continue;
      log::warning("Cannot update the label 'sleeping' of {}: {}",
                   label.key().substr(label.key().rfind('/') + 1), written.error());
    }
  }

  const KubernetesSettings settings_;
  ApiClient api_;
  EngineTracker tracker_;
  std::vector<uint16_t> ports_ = settings_.engine_ports;
  std::deque<Space> spaces_;
  std::optional<Watcher> pools_;
  std::optional<Watcher> objectives_;
  std::optional<Watcher> rewrites_;
  Wakeup pool_found_;
  HealthWarning pool_warning_;
  std::vector<Watcher*> watchers_;          // of all namespaces
  StringMap<bool> unwritten_sleep_labels_;  // by the object's path
  Wakeup label_writer_;
};

}  // namespace
}  // namespace kubernetes

Result<> check_kubernetes_access(const KubernetesSettings& settings) {
  auto failure = [](const std::string& cause) {
    return fail("Kubernetes discovery has no usable credentials: " + cause);
  };
  auto access = kubernetes::read_cluster_access(settings.service_account_folder);
  if (!access) return failure(access.error());
  if (auto tls = http::TlsContext::for_client(access->tls); !tls) return failure(tls.error());
  return {};
}

DiscoveryFactory kubernetes_discovery_factory(KubernetesSettings settings, Fleet& fleet) {
  return [settings = std::move(settings), &fleet](const EngineAccess& access,
                                                  const DiscoverySettings& common) {
    return std::make_unique<kubernetes::KubernetesDiscovery>(settings, common, fleet, access);
  };
}

}  // namespace warmroute
