#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "app/config/feature_gates.h"
#include "discovery/kubernetes/settings.h"
#include "discovery/settings.h"
#include "engines/settings.h"
#include "extensions/access/settings.h"
#include "extensions/batches/settings.h"
#include "extensions/callbacks/settings.h"
#include "extensions/console/settings.h"
#include "extensions/pii/settings.h"
#include "extensions/providers/settings.h"
#include "extensions/replicas/settings.h"
#include "extensions/resume/settings.h"
#include "extensions/semantic_cache/settings.h"
#include "extensions/tracing/otel/settings.h"
#include "extensions/tracing/sentry/settings.h"
#include "lib/base/clock.h"
#include "lib/http/server_limits.h"
#include "lib/telemetry/log.h"
#include "placement/queue/queue_settings.h"
#include "placement/settings.h"
#include "proxy/settings.h"
#include "server/picker/settings.h"
#include "tokenizer/settings.h"

namespace warmroute {

inline constexpr size_t kLeastMemoryLimit = 64 << 20;

// Flags of llm-d's picker that stand for other settings, or that change nothing.
struct ReferencePickerFlags {
  std::string pool_namespace;
  std::string pool_group = "inference.networking.k8s.io";
  std::string endpoint_selector;
  std::vector<uint16_t> endpoint_ports;
  std::optional<log::Format> log_format;
  bool always_on = true;
  std::string unused;
};

// All that flags, the config file and the environment decide.
struct Settings {
  std::string host = "0.0.0.0";
  uint16_t port = 8001;  // 0: any free port
  std::string root_path;
  size_t threads = 0;  // 0: one per core
  Duration drain_delay = std::chrono::seconds(5);
  Duration drain_timeout = std::chrono::seconds(25);
  size_t memory_limit = 0;  // 0: none
  http::ServerLimits limits;
  AccessSettings access;
  PickerSettings picker;
  ReferencePickerFlags reference_picker;
  ProxySettings proxy;
  ResumeSettings resume;

  std::string engine_ca_file;
  std::vector<std::string> extra_routes;

  log::Settings logging;
  bool access_log = true;
  bool log_stats = false;
  Duration log_stats_interval = std::chrono::seconds(10);
  std::string record_trace;

  DiscoverySettings discovery;
  KubernetesSettings kubernetes;
  std::string routing_logic = "auto";  // a name in the policy table
  PolicySettings policy;
  QueueSettings queue;
  TokenizerSettings tokenizers;
  KvSettings kv;

  std::string yaml_config_path;
  std::string json_config_path;

  FeatureGates gates;
  BatchSettings batches;
  ProviderSettings providers;
  CallbackSettings callbacks;
  SemanticCacheSettings semantic_cache;
  PiiSettings pii;
  OtelSettings otel;
  SentrySettings sentry;
  ConsoleSettings console;
  ReplicaSettings replicas;
};

}  // namespace warmroute
