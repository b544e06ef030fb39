#include "config/unbuilt_features.h"

#include <fmt/core.h>

#include "base/text.h"
#include "config/options.h"

namespace warmroute {
namespace {

// The last mention of a gate decides.
bool gate_is_on(const std::vector<std::string>& gates, std::string_view name) {
  bool on = false;
  for (const std::string& gate : gates) {
    std::vector<std::string_view> parts = split(gate, '=');
    if (parts.size() == 2 && parts[0] == name) on = equals_ignoring_case(parts[1], "true");
  }
  return on;
}

}  // namespace

Result<> refuse_unbuilt_features(const Settings& settings) {
  const UnbuiltFeatures& asked = settings.unbuilt;
  const std::vector<std::string>& gates = asked.feature_gates;
  const struct {
    bool is_on;
    std::string_view flag;
    std::string_view feature;
  } features[] = {
      {asked.batch_api, "--enable-batch-api", "the batch API"},
      {!asked.external_providers_config.empty(), "--external-providers-config",
       "external providers"},
      {settings.discovery.mode == DiscoveryMode::external_only, "--service-discovery external-only",
       "external providers"},
      {!asked.callbacks.empty(), "--callbacks", "callbacks"},
      {gate_is_on(gates, "SemanticCache"), "--feature-gates", "the semantic cache"},
      {gate_is_on(gates, "PIIDetection") || gate_is_on(gates, "PII"), "--feature-gates",
       "PII detection"},
  };
  for (const auto& [is_on, flag, feature] : features) {
    if (!is_on) continue;
    return fail(fmt::format("{} asks for {}, which warmroute does not support", flag, feature));
  }
  return {};
}

std::vector<std::string> UnbuiltFeatures::warnings() const {
  std::vector<std::string> lines;
  if (!otel_endpoint.empty()) {
    lines.emplace_back("--otel-endpoint is ignored: OpenTelemetry is not supported");
  }
  if (!sentry_dsn.empty()) lines.emplace_back("--sentry-dsn is ignored: Sentry is not supported");
  return lines;
}

void add_unbuilt_options(flags::Table& table, Settings& settings) {
  UnbuiltFeatures& asked = settings.unbuilt;
  const std::string no_effect = "Has no effect.";
  table.section("Not supported");
  table.add("enable-batch-api", flags::toggle(asked.batch_api), "Stops start-up.");
  table.add("file-storage-class", flags::choice(asked.file_storage_class, {"local_file"}),
            no_effect);
  table.add("file-storage-path", flags::text(asked.file_storage_path, "FOLDER"), no_effect);
  table.add("batch-processor", flags::choice(asked.batch_processor, {"local"}), no_effect);
  table.add("external-providers-config", flags::text(asked.external_providers_config, "FILE"),
            "Stops start-up, as does --service-discovery external-only.");
  table.add("callbacks", flags::text(asked.callbacks, "OBJECT"), "Stops start-up.").reloadable();
  table.add("request-rewriter", flags::choice(asked.request_rewriter, {"noop"}), no_effect);
  table.add(
      "feature-gates", flags::list(asked.feature_gates, "NAME=true,..."),
      "SemanticCache, PIIDetection or PII set to true stops start-up. Other gates are ignored.");
  table.add("semantic-cache-model", flags::text(asked.semantic_cache_model, "MODEL"), no_effect);
  table.add("semantic-cache-dir", flags::text(asked.semantic_cache_dir, "FOLDER"), no_effect);
  table.add("semantic-cache-threshold", flags::real(asked.semantic_cache_threshold), no_effect);
  table.add("sentry-dsn", flags::text(asked.sentry_dsn, "DSN"), "Logs a warning.");
  table.add("sentry-traces-sample-rate", flags::real(asked.sentry_traces_sample_rate, 0, 1),
            no_effect);
  table.add("sentry-profile-session-sample-rate",
            flags::real(asked.sentry_profile_session_sample_rate, 0, 1), no_effect);
  table.add("otel-endpoint", flags::text(asked.otel_endpoint, "HOST:PORT"), "Logs a warning.");
  table.add("otel-service-name", flags::text(asked.otel_service_name, "NAME"), no_effect);
  table.add("otel-secure", flags::toggle(asked.otel_secure), no_effect);
}

}  // namespace warmroute
