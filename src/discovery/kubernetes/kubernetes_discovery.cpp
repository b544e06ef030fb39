#include "discovery/kubernetes/kubernetes_discovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>

#include "discovery/kubernetes/cluster_access.h"
#include "discovery/kubernetes/engine_tracker.h"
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
  }

  Task<> run(Cancellation& stop) override {
    // The tracker stops last, since a watcher may hand it one more event.
    TaskGroup tracking;
    tracking.spawn(tracker_.run(tracking.cancellation()));
    TaskGroup tasks;
    tasks.spawn(write_sleep_labels(stop));
    for (Watcher* watcher : watchers_) tasks.spawn(watcher->run(stop));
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

  void add_watcher(Space& space, const Resource& resource, const std::string& selector) {
    watchers_.push_back(&space.watchers.emplace_back(
        api_, WatchedSet{resource, space.name, selector, settings_.watch_timeout_s},
        Watcher::Listener{[this, &space](const std::string& name) { reconcile(space, name); },
                          [this] {
                            if (std::ranges::all_of(watchers_, &Watcher::has_listed)) {
                              tracker_.note_listed();
                            }
                          }}));
  }

  void reconcile(const Space& space, const std::string& name) {
    auto finds_it_ready = [&](const Watcher& watcher) { return watcher.is_ready(name); };
    const bool is_engine =
        std::ranges::all_of(space.watchers, finds_it_ready) && !is_own_pod(space, name);
    for (uint16_t port : settings_.engine_ports) {
      is_engine ? track(space, *space.engines().find(name), port)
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

  // An engine's id comes from its name, so those of the first namespace and port stay plain.
  std::string engine_name(const Space& space, const std::string& name, uint16_t port) const {
    return (&space == &spaces_.front() ? "" : space.name + "/") + name +
           (port == settings_.engine_ports.front() ? "" : fmt::format(":{}", port));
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
  std::deque<Space> spaces_;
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
