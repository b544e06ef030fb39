#pragma once

#include <string_view>

namespace warmroute {

// A flag of the Python router of vllm-project/production-stack. An abbreviation that is unambiguous
// there selects the same flag here, whatever flags we add.
struct PythonRouterFlag {
  std::string_view name;
  // The config file wins over the flag. The Helm chart always passes some of these as flags, so a
  // file could not otherwise change them.
  bool file_wins = false;
};

inline constexpr PythonRouterFlag kPythonRouterFlags[] = {
    {"backend-health-check-timeout-seconds"},
    {"batch-processor"},
    {"callbacks", true},
    {"decode-model-labels", true},
    {"dynamic-config-json"},
    {"dynamic-config-yaml"},
    {"enable-batch-api"},
    {"engine-stats-interval"},
    {"external-providers-config"},
    {"feature-gates"},
    {"file-storage-class"},
    {"file-storage-path"},
    {"host"},
    {"k8s-label-selector", true},
    {"k8s-namespace", true},
    {"k8s-port", true},
    {"k8s-service-discovery-type"},
    {"k8s-watcher-timeout-seconds"},
    {"kv-aware-threshold"},
    {"lmcache-controller-heartbeat-port"},
    {"lmcache-controller-port"},
    {"lmcache-controller-reply-port"},
    {"lmcache-health-check-interval"},
    {"lmcache-worker-timeout"},
    {"loadaware-beta"},
    {"log-format"},
    {"log-level"},
    {"log-stats"},
    {"log-stats-interval"},
    {"max-instance-failover-reroute-attempts"},
    {"otel-endpoint"},
    {"otel-secure"},
    {"otel-service-name"},
    {"port"},
    {"prefill-model-labels", true},
    {"prefix-min-match-length"},
    {"priority-default", true},
    {"priority-field", true},
    {"priority-header", true},
    {"priority-threshold", true},
    {"request-rewriter"},
    {"request-stats-window"},
    {"root-path"},
    {"routing-logic", true},
    {"semantic-cache-dir"},
    {"semantic-cache-model"},
    {"semantic-cache-threshold"},
    {"sentry-dsn"},
    {"sentry-profile-session-sample-rate"},
    {"sentry-traces-sample-rate"},
    {"service-discovery", true},
    {"session-key", true},
    {"static-aliases", true},
    {"static-backend-health-check-interval", true},
    {"static-backend-health-check-timeout-seconds", true},
    {"static-backend-health-checks", true},
    {"static-backends", true},
    {"static-model-labels", true},
    {"static-model-types", true},
    {"static-models", true},
};

}  // namespace warmroute
