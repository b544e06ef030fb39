#include <algorithm>

#include "app/config/options.h"
#include "lib/base/url.h"
#include "lib/net/address.h"

namespace warmroute {
namespace {

struct IgnoredFlag {
  std::string_view name;
  std::string_view reason;
};

constexpr IgnoredFlag kIgnoredFlags[] = {
    {"config-file", "--routing-logic chooses the policy, and there are no plugins"},
    {"config-text", "--routing-logic chooses the policy, and there are no plugins"},
    {"ha-enable-leader-election",
     "every replica serves, and --state-url lets them share their load"},
    {"refresh-metrics-interval",
     "the router counts its own requests, and --engine-stats-interval "
     "sets how often it reads metrics"},
    {"tracing", "--otel-endpoint switches tracing on"},
    {"metrics-endpoint-auth", "/metrics needs no credentials"},
    {"enable-pprof", "there is no profiling endpoint"},
    {"grpc-max-recv-msg-size", "--max-body-size bounds a gateway's messages"},
    {"grpc-max-send-msg-size", "bodies are sent in chunks of 62,000 bytes"},
    {"zap-log-level", "--log-level sets how much is logged"},
    {"v", "--log-level sets how much is logged"},
};

Result<> settle_pool(Settings& settings, const std::function<bool(std::string_view)>& is_given) {
  const ReferencePickerFlags& given = settings.reference_picker;
  KubernetesSettings& kubernetes = settings.kubernetes;
  const bool has_pool = !kubernetes.pool_name.empty();
  if (!has_pool && given.endpoint_selector.empty()) {
    if (given.pool_namespace.empty() && given.endpoint_ports.empty()) return {};
    return fail(
        "--pool-namespace and --endpoint-target-ports need --pool-name or --endpoint-selector");
  }
  const std::string flag = has_pool ? "--pool-name" : "--endpoint-selector";
  for (std::string_view other : {"static-backends", "k8s-label-selector", "k8s-port",
                                 "endpoint-selector", "endpoint-target-ports"}) {
    if (is_given(other) && (has_pool || !other.starts_with("endpoint-")))
      return fail(
          fmt::format("{} already says which the engines are, so leave out --{}", flag, other));
  }
  if (is_given("service-discovery") && settings.discovery.mode != DiscoveryMode::kubernetes)
    return fail(flag + " needs --service-discovery k8s");
  settings.discovery.mode = DiscoveryMode::kubernetes;
  if (!given.pool_namespace.empty()) kubernetes.namespaces = {given.pool_namespace};
  if (has_pool && kubernetes.namespaces.size() > 1) return fail("--pool-name needs one namespace");
  if (!has_pool) kubernetes.label_selector = given.endpoint_selector;
  if (!given.endpoint_ports.empty()) kubernetes.engine_ports = given.endpoint_ports;

  // These are the ports of llm-d's picker, which its manifests do not always name.
  PickerSettings& picker = settings.picker;
  picker.grpc_port = picker.grpc_port.value_or(9002);
  picker.health_port = picker.health_port.value_or(9003);
  picker.metrics_port = picker.metrics_port.value_or(9090);
  return {};
}

// A gateway can be told only an IP and a port.
Result<> check_endpoints(const Settings& settings) {
  if (settings.discovery.mode == DiscoveryMode::kubernetes) {
    if (settings.kubernetes.addressing == KubernetesAddressing::pod_ip) return {};
    return fail(
        "--grpc-port needs --k8s-service-discovery-type pod-ip, because gateways take only IPs");
  }
  for (const std::string& backend : settings.discovery.static_list.backends) {
    const auto url = Url::parse(backend);
    if (url && (!http::Address::from_literal(url->host) || url->target.size() > 1)) {
      return fail(
          fmt::format("--static-backends: {} must be an IP and a port with no path, such as "
                      "http://10.0.0.1:8000, because --grpc-port hands it to a gateway",
                      backend));
    }
  }
  return {};
}

void warn_of_features(const Settings& settings, std::vector<std::string>& warnings) {
  auto warn = [&](bool is_on, std::string_view feature) {
    if (is_on) {
      warnings.push_back(
          fmt::format("{} is off for picked requests, because the gateway carries them", feature));
    }
  };
  warn(settings.resume.enabled, "--resume-streams");
  warn(!settings.providers.config_path.empty(), "--external-providers-config");
  warn(settings.proxy.keep_alive.in_queue, "--keep-alive-in-queue");
  warn(settings.proxy.failover_attempts > 0U, "--max-instance-failover-reroute-attempts");
  warn(settings.proxy.reply_timeout > Duration::zero(), "--reply-timeout");
}

}  // namespace

Result<> settle_picker(Settings& settings, const std::function<bool(std::string_view)>& is_given,
                       std::vector<std::string>& warnings) {
  for (const auto& [name, reason] : kIgnoredFlags) {
    if (is_given(name)) warnings.push_back(fmt::format("--{} has no effect: {}", name, reason));
  }
  if (const auto format = settings.reference_picker.log_format; format && !is_given("log-format"))
    settings.logging.format = *format;
  if (Result<> settled = settle_pool(settings, is_given); !settled) return settled;

  const PickerSettings& picker = settings.picker;
  if (!picker.grpc_port) {
    for (std::string_view name : {"grpc-health-port", "secure-serving", "cert-path",
                                  "fallback-endpoints", "disable-endpoint-subset-filter"}) {
      if (is_given(name)) return fail(fmt::format("--{} needs --grpc-port", name));
    }
    return {};
  }
  if (!picker.uses_tls && !picker.certificate_folder.empty())
    warnings.emplace_back("--cert-path has no effect with --secure-serving=false");
  warn_of_features(settings, warnings);
  return check_endpoints(settings);
}

void add_picker_options(flags::Table& table, Settings& settings) {
  auto add = [&](std::string_view name, flags::Value value, std::string help) -> flags::Option& {
    flags::Option& option = table.add(std::string(name), std::move(value), std::move(help));
    option.yields_prefixes = true;
    option.may_stand_alone = option.value.kind == flags::Value::Kind::toggle;
    return option;
  };
  PickerSettings& picker = settings.picker;
  ReferencePickerFlags& reference = settings.reference_picker;
  table.section("Endpoint picker");
  add("grpc-port", flags::integer(picker.grpc_port),
      "Pick endpoints for gateways on this port, which also serves gRPC health.")
      .default_is("9002 with a pool or a selector, otherwise off");
  add("grpc-health-port", flags::integer(picker.health_port),
      "A port for gRPC health, without TLS.")
      .default_is("9003 with a pool or a selector");
  add("metrics-port", flags::integer(picker.metrics_port),
      "A port for /metrics alone, without TLS.")
      .default_is("9090 with a pool or a selector");
  add("secure-serving", flags::toggle(picker.uses_tls),
      "Use TLS on the gRPC port. --secure-serving=false switches it off.")
      .default_is("true");
  add("cert-path", flags::text(picker.certificate_folder, "DIR"),
      "Folder with the gRPC port's tls.crt and tls.key. They are read again when they change.")
      .default_is("a self-signed certificate");
  add("pool-name", flags::text(settings.kubernetes.pool_name, "NAME"),
      "The InferencePool whose pods are the engines.");
  add("pool-namespace", flags::text(reference.pool_namespace, "NAME"), "The pool's namespace.")
      .default_is("--k8s-namespace");
  add("pool-group", flags::choice(reference.pool_group, {reference.pool_group}),
      "The pool's API group.");
  add("endpoint-selector", flags::text(reference.endpoint_selector, "SELECTOR"),
      "In place of a pool: the labels of the engines' pods.");
  add("endpoint-target-ports", port_list(reference.endpoint_ports), "Those pods' ports.")
      .default_is("8000");
  add("fallback-endpoints", flags::integer(picker.fallback_endpoints, 0, 16),
      "Further engines to name after the picked one, for a gateway that retries. A gateway that "
      "reads the destination from the header fails with more than 0.");
  add("disable-endpoint-subset-filter", flags::toggle(picker.ignores_subset),
      "Ignore the gateway's subset hint.");
  add("zap-encoder",
      flags::choice(reference.log_format,
                    {{"json", log::Format::json}, {"console", log::Format::text}}),
      "As --log-format.");
  add("health-checking", flags::toggle(reference.always_on),
      "Health is always served on the gRPC port.");
  add("enable-cert-reload", flags::toggle(reference.always_on),
      "Certificates are always reloaded.");
  for (const auto& [name, reason] : kIgnoredFlags) {
    add(name, flags::text(reference.unused), fmt::format("Has no effect: {}.", reason))
        .may_stand_alone = true;
  }
}

}  // namespace warmroute
