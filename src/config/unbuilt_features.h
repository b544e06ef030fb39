#pragma once

#include <string>
#include <vector>

namespace warmroute {

// Flags of the Python router whose feature warmroute does not have. They are parsed, so that a
// command line which leaves the feature off still works.
struct UnbuiltFeatures {
  bool batch_api = false;
  std::string file_storage_class = "local_file";
  std::string file_storage_path = "/tmp/vllm_files";
  std::string batch_processor = "local";
  std::string external_providers_config;
  std::string callbacks;
  std::string request_rewriter = "noop";
  std::vector<std::string> feature_gates;
  std::string semantic_cache_model = "all-MiniLM-L6-v2";
  std::string semantic_cache_dir = "semantic_cache";
  double semantic_cache_threshold = 0.95;
  std::string sentry_dsn;
  double sentry_traces_sample_rate = 0.1;
  double sentry_profile_session_sample_rate = 1.0;
  std::string otel_endpoint;
  std::string otel_service_name = "vllm-router";
  bool otel_secure = false;

  // For features that only observe, which the router can serve without.
  std::vector<std::string> warnings() const;
};

}  // namespace warmroute
