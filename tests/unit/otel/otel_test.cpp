#include <gtest/gtest.h>
#include <unistd.h>

#include "extensions/tracing/otel/otlp.h"
#include "extensions/tracing/otel/setup.h"

namespace warmroute::otel {
namespace {

using namespace std::chrono_literals;

const std::string kExporter = "OTEL_EXPORTER_OTLP_";

// Makes these the only OTEL_* variables.
void set_variables(const Pairs& variables) {
  std::vector<std::string> earlier;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("OTEL_")) earlier.emplace_back(text.substr(0, text.find('=')));
  }
  for (const std::string& name : earlier) unsetenv(name.c_str());
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
}

Setup setup_with(const Pairs& variables, const OtelSettings& settings = {"c:1"}) {
  set_variables(variables);
  return read_setup(settings).value();
}

std::string destination(const OtelSettings& settings, const Pairs& variables = {}) {
  set_variables(variables);
  const Result<Setup> setup = read_setup(settings);
  if (!setup) return setup.error();
  const Collector& collector = setup->collector;
  return std::string(collector.protocol == Protocol::grpc ? "grpc" : "http") +
         (collector.url.tls ? "+tls " : " ") +
         join_host_port(collector.url.host, collector.url.port) + collector.url.target;
}

TEST(OtelSetup, ReadsTheFlagsEndpoint) {
  EXPECT_EQ(destination({"c:4317"}), "grpc c:4317");
  EXPECT_EQ(destination({"c"}), "grpc c:4317");
  EXPECT_EQ(destination({"[::1]:80"}), "grpc [::1]:80");
  EXPECT_EQ(destination({"http://c:4317/"}), "grpc c:4317");
  EXPECT_EQ(destination({"https://c"}), "grpc+tls c:443");
  EXPECT_EQ(destination({.endpoint = "http://c:1", .secure = true}), "grpc+tls c:1");
  EXPECT_EQ(destination({"c:4318"}), "http c:4318/v1/traces");
  EXPECT_EQ(destination({"c:4318", "grpc"}), "grpc c:4318");
  EXPECT_EQ(destination({"c", "http/protobuf"}), "http c:4318/v1/traces");
  EXPECT_EQ(destination({"https://c/otlp"}), "http+tls c:443/otlp");
  EXPECT_EQ(destination({"c:0"}),
            "--otel-endpoint cannot be used: its port is not a number from 1 to 65535");
}

TEST(OtelSetup, ReadsTheVariablesEndpoint) {
  const std::string all = kExporter + "ENDPOINT", traces = kExporter + "TRACES_ENDPOINT";
  EXPECT_EQ(destination({}, {{all, "http://c:1/base/"}}), "http c:1/base/v1/traces");
  EXPECT_EQ(destination({}, {{all, "http://a"}, {traces, "http://b:1/own"}}), "http b:1/own");
  EXPECT_EQ(destination({}, {{traces, "http://c:4318"}}), "http c:4318/");
  EXPECT_EQ(destination({}, {{all, "c:1"}}), "grpc+tls c:1");
  EXPECT_EQ(destination({}, {{all, "c:1"}, {kExporter + "INSECURE", "TRUE"}}), "grpc c:1");
  EXPECT_EQ(destination({"f:1"}, {{all, "https://c"}}), "grpc f:1");
  EXPECT_EQ(destination({"c:1"}, {{kExporter + "PROTOCOL", "http/json"}}), "http c:1/v1/traces");
  EXPECT_TRUE(destination({"https://c"}, {{kExporter + "CERTIFICATE", "no-such-file"}})
                  .starts_with("OTEL_EXPORTER_OTLP_CERTIFICATE: "));
}

TEST(OtelSetup, IgnoresABadVariableAndNamesIt) {
  const Pairs variables = {{kExporter + "HEADERS", "a=1,b=private%0d%0a"},
                           {kExporter + "TIMEOUT", "10s"},
                           {kExporter + "COMPRESSION", "zstd"},
                           {"OTEL_BSP_MAX_QUEUE_SIZE", "-1"},
                           {"OTEL_PROPAGATORS", "b3"},
                           {"OTEL_RESOURCE_ATTRIBUTES", "private"},
                           {"OTEL_TRACES_SAMPLER", "xray"}};
  for (const auto& [name, value] : variables) {
    const otel::Setup setup = setup_with({{name, value}});
    ASSERT_EQ(setup.warnings.size(), 1U) << name;
    EXPECT_TRUE(setup.warnings[0].starts_with(name + " is ignored: "));
    EXPECT_EQ(setup.warnings[0].find("private"), std::string::npos);
    EXPECT_TRUE(setup.collector.headers.empty());
  }
}

TEST(OtelSetup, AFlagNamesTheServiceBeforeAnyVariable) {
  Pairs variables = {{"OTEL_RESOURCE_ATTRIBUTES", "service.name=a"}};
  EXPECT_EQ(setup_with(variables).resource["service.name"], "a");
  variables["OTEL_SERVICE_NAME"] = "b";
  EXPECT_EQ(setup_with(variables).resource["service.name"], "b");
  EXPECT_EQ(setup_with(variables, {"c:1", "", "c"}).resource["service.name"], "c");
}

TEST(OtelSetup, IsSwitchedOffByAnExporterListWithoutOtlp) {
  set_variables({{"OTEL_TRACES_EXPORTER", "none"}});
  EXPECT_EQ(disabling_variable(), "OTEL_TRACES_EXPORTER");
  set_variables({{"OTEL_TRACES_EXPORTER", "console, otlp"}, {"OTEL_SDK_DISABLED", "false"}});
  EXPECT_EQ(disabling_variable(), "");
}

TEST(Sampler, SamplesItsShareAndFollowsAParentIfAskedTo) {
  auto sampler = [](const std::string& name) {
    return setup_with({{"OTEL_TRACES_SAMPLER", name}, {"OTEL_TRACES_SAMPLER_ARG", "0.25"}}).sampler;
  };
  const spans::TraceId id = spans::random_trace_id();
  const spans::TraceParent sampled{.flags = 1}, unsampled;
  EXPECT_TRUE(sampler("always_on").samples(unsampled, id));
  EXPECT_FALSE(sampler("always_off").samples(sampled, id));
  EXPECT_FALSE(sampler("parentbased_always_on").samples(unsampled, id));
  EXPECT_TRUE(sampler("parentbased_always_off").samples(sampled, id));
  const Sampler quarter = sampler("parentbased_traceidratio");
  int count = 0;
  for (int i = 0; i < 40'000; ++i) count += quarter.samples({}, spans::random_trace_id()) ? 1 : 0;
  EXPECT_NEAR(count, 10'000, 600);
}

TEST(Otlp, ReadsAResponseAndSurvivesEveryCutOfIt) {
  const std::string response = "\x0a\x06\x08\x03\x12\x02no";
  EXPECT_EQ(decode_partial_success(response).rejected_spans, 3U);
  EXPECT_EQ(decode_partial_success(response).message, "no");
  for (size_t size = 0; size < response.size(); ++size) {
    EXPECT_EQ(decode_partial_success(response.substr(0, size)).rejected_spans, 0U);
  }
  EXPECT_EQ(decode_partial_success("<html>").rejected_spans, 0U);
}

TEST(Otlp, ReadsTheDelayOfRetryInfo) {
  const std::string status =
      "\x1a\x20\x0a\x16x/google.rpc.RetryInfo\x12\x06\x0a\x04\x08\x02\x10\x05";
  EXPECT_EQ(decode_retry_delay(status), 2s + 5ns);
  EXPECT_EQ(decode_retry_delay("\x08\x08"), std::nullopt);
}

}  // namespace
}  // namespace warmroute::otel
