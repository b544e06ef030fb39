#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/clock.h"

namespace warmroute {

enum class KubernetesAddressing { pod_ip, service_name };

struct KubernetesSettings {
  KubernetesAddressing addressing = KubernetesAddressing::pod_ip;
  std::vector<uint16_t> engine_ports = {8000};
  std::vector<std::string> namespaces = {"default"};
  std::string label_selector;
  std::string pool_name;         // if set, that InferencePool gives the selector and the ports
  uint32_t watch_timeout_s = 0;  // 0 leaves the choice to the watcher
  Duration engine_timeout = std::chrono::seconds(10);
  Duration refresh_interval = std::chrono::seconds(10);
  std::string service_account_folder = "/var/run/secrets/kubernetes.io/serviceaccount";

  bool operator==(const KubernetesSettings&) const = default;
};

}  // namespace warmroute
