#include "discovery/kubernetes/kubernetes_discovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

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

class KubernetesDiscovery final : public Discovery {
 public:
  KubernetesDiscovery(KubernetesSettings settings, std::vector<std::string> expected_models,
                      Fleet& fleet, const EngineAccess& access)
      : settings_(std::move(settings)),
        api_(access.client, settings_.service_account_folder),
        tracker_(settings_, std::move(expected_models), fleet, access) {
    add_watcher(by_pod() ? kPods : kServices, settings_.label_selector);
    // Endpoints that no controller made need not carry their service's labels.
    if (!by_pod()) add_watcher(kEndpoints, "");
  }

  Task<> run(Cancellation& stop) override {
    // The tracker stops last, since a watcher may hand it one more event.
    TaskGroup tracking;
    tracking.spawn(tracker_.run(tracking.cancellation()));
    TaskGroup tasks;
    tasks.spawn(write_sleep_labels(stop));
    for (Watcher& watcher : watchers_) tasks.spawn(watcher.run(stop));
    co_await tasks.join();
    co_await tracking.stop();
  }

  void on_sleep_changed(const std::string& name, bool asleep) override {
    if (engines().find(name) == nullptr) return;
    unwritten_sleep_labels_[name] = asleep;
    label_writer_.notify();
  }

  void on_models_listed(const EngineSpec& member, const std::vector<ServedModel>& models,
                        TimePoint asked_at) override {
    tracker_.on_models_listed(member, models, asked_at);
  }

  std::optional<std::string> warning() const override {
    for (const Watcher& watcher : watchers_) {
      if (auto warning = watcher.warning()) return warning;
    }
    return std::nullopt;
  }

  void write_metrics(MetricsWriter& out) const override {
    auto sample_each = [&](auto read) {
      for (const Watcher& watcher : watchers_) {
        out.sample({{"resource", watcher.set().resource.plural}}, read(watcher));
      }
    };
    out.gauge("warmroute_kubernetes_watch_stale", "1 while changes in the cluster go unseen.");
    sample_each([](const Watcher& watcher) { return watcher.warning() ? 1.0 : 0.0; });
    out.counter("warmroute_kubernetes_lists_total", "Whole lists read from the API server.");
    sample_each([](const Watcher& watcher) -> const Counter& { return watcher.lists(); });
    out.counter("warmroute_kubernetes_failures_total", "Lists and watches that failed.");
    sample_each([](const Watcher& watcher) -> const Counter& { return watcher.failures(); });
  }

 private:
  bool by_pod() const { return settings_.addressing == KubernetesAddressing::pod_ip; }
  const Watcher& engines() const { return watchers_.front(); }

  void add_watcher(const Resource& resource, const std::string& selector) {
    watchers_.emplace_back(
        api_, WatchedSet{resource, settings_.namespace_name, selector, settings_.watch_timeout_s},
        Watcher::Listener{[this](const std::string& name) { reconcile(name); },
                          [this] {
                            if (std::ranges::all_of(watchers_, &Watcher::has_listed)) {
                              tracker_.note_listed();
                            }
                          }});
  }

  void reconcile(const std::string& name) {
    auto finds_it_ready = [&](const Watcher& watcher) {
      const Object* object = watcher.find(name);
      return object != nullptr && object->ready;
    };
    if (!std::ranges::all_of(watchers_, finds_it_ready) || is_own_pod(name)) {
      return tracker_.forget(name);
    }
    const Object& object = *engines().find(name);
    std::string url = "http://" + join_host_port(host_of(object), settings_.engine_port);
    if (auto parsed = Url::parse(url); !parsed) {
      log::warning("Ignoring {}: {}", name, parsed.error());
      return tracker_.forget(name);
    }
    tracker_.track({name, object.uid, object.created_at, std::move(url), object.label});
  }

  // A wide selector matches the router too, and it answers /v1/models as an engine would.
  bool is_own_pod(const std::string& name) const {
    return by_pod() && api_.own_namespace() == settings_.namespace_name &&
           name == environment_variable("HOSTNAME");
  }

  std::string host_of(const Object& object) const {
    if (by_pod()) return object.ip;
    // A bare service name resolves only within the router's own namespace.
    const std::string& own = api_.own_namespace();
    if (own.empty() || own == settings_.namespace_name) return object.name;
    return fmt::format("{}.{}", object.name, settings_.namespace_name);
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
          fmt::format("{}/{}", engines().set().path(), percent_encode(label.key())),
          JsonObjectBuilder().set("metadata", JsonObjectBuilder().set("labels", labels)).take(),
          stop);
      if (written || stop.cancelled()) continue;
      log::warning("Cannot update the label 'sleeping' of {}: {}", label.key(), written.error());
    }
  }

  const KubernetesSettings settings_;
  ApiClient api_;
  EngineTracker tracker_;
  std::deque<Watcher> watchers_;  // the pods; or the services, then their endpoints
  StringMap<bool> unwritten_sleep_labels_;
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
    return std::make_unique<kubernetes::KubernetesDiscovery>(settings, common.expected_models,
                                                             fleet, access);
  };
}

}  // namespace warmroute
