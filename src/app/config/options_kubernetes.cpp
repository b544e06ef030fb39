#include <fmt/format.h>

#include <algorithm>

#include "app/config/options.h"

namespace warmroute {

namespace {

template <class Item>
bool has_repeats(std::vector<Item> items) {
  std::ranges::sort(items);
  return std::ranges::adjacent_find(items) != items.end();
}

}  // namespace

flags::Value port_list(std::vector<uint16_t>& target) {
  auto assign = [&target](std::string_view text) -> flags::Parsed<> {
    std::vector<std::string> items;
    flags::list(items).assign(text);
    target.assign(std::max<size_t>(items.size(), 1), 0);
    items.resize(target.size());
    for (size_t i = 0; i < items.size(); ++i) {
      if (auto read = flags::integer(target[i], 1).assign(items[i]); !read) return read;
    }
    return {};
  };
  auto show = [&target] { return fmt::format("{}", fmt::join(target, ",")); };
  return {flags::Value::Kind::list, "PORT,...", assign, show};
}

void add_kubernetes_options(flags::Table& table, KubernetesSettings& settings) {
  table.section("Kubernetes");
  table.add(
      "k8s-service-discovery-type",
      flags::choice(settings.addressing, {{"pod-ip", KubernetesAddressing::pod_ip},
                                          {"service-name", KubernetesAddressing::service_name}}),
      "Whether an engine is a pod, reached by its IP, or a service, reached by its name.");
  add_reloadable(table, "k8s-namespace", flags::list(settings.namespaces, "NAME,..."),
                 "Namespaces to watch.");
  add_reloadable(table, "k8s-label-selector", flags::text(settings.label_selector, "SELECTOR"),
                 "Which pods or services are engines, in the syntax of kubectl --selector.");
  add_reloadable(table, "k8s-port", port_list(settings.engine_ports),
                 "Ports that the engines serve on. Each port of a pod is an engine of its own.");
  table
      .add("k8s-watcher-timeout-seconds", flags::integer(settings.watch_timeout_s, 0, 86400),
           "How long each watch lasts. A silent API server is noticed at most 5 s later.")
      .default_is("0, which means 30");
  table.add("k8s-refresh-interval", flags::positive_seconds(settings.refresh_interval),
            "Longest time between asking an engine for its models, adapters and sleep state.");
  table.add("backend-health-check-timeout-seconds",
            flags::positive_seconds(settings.engine_timeout),
            "How long an engine may take to answer those questions.");
  table.add("k8s-service-account-dir", flags::text(settings.service_account_folder, "DIR"),
            "Folder with the pod's token and ca.crt. Without it, the kubeconfig is used.");
  table.require([&settings]() -> Result<> {
    if (settings.namespaces.empty() || std::ranges::count(settings.namespaces, "") > 0)
      return fail("--k8s-namespace must not be empty");
    if (has_repeats(settings.namespaces)) return fail("--k8s-namespace names a namespace twice");
    if (has_repeats(settings.engine_ports)) return fail("--k8s-port names a port twice");
    return {};
  });
}

}  // namespace warmroute
