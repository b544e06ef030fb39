#include "app/config/options.h"

namespace warmroute {

void add_kubernetes_options(flags::Table& table, KubernetesSettings& settings) {
  table.section("Kubernetes");
  table.add(
      "k8s-service-discovery-type",
      flags::choice(settings.addressing, {{"pod-ip", KubernetesAddressing::pod_ip},
                                          {"service-name", KubernetesAddressing::service_name}}),
      "Whether an engine is a pod, reached by its IP, or a service, reached by its name.");
  add_reloadable(table, "k8s-namespace", flags::text(settings.namespace_name, "NAME"),
                 "Namespace to watch.");
  add_reloadable(table, "k8s-label-selector", flags::text(settings.label_selector, "SELECTOR"),
                 "Which pods or services are engines, in the syntax of kubectl --selector.");
  add_reloadable(table, "k8s-port", flags::integer(settings.engine_port, 1),
                 "Port that the engines serve on.");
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
    if (settings.namespace_name.empty()) return fail("--k8s-namespace must not be empty");
    return {};
  });
}

}  // namespace warmroute
