#include "extensions/tracing/otel/setup.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/base/environment.h"
#include "lib/base/file.h"
#include "lib/base/version.h"
#include "lib/http/message.h"

namespace warmroute::otel {
namespace {

constexpr uint16_t kGrpcPort = 4317;
constexpr uint16_t kHttpPort = 4318;
constexpr std::string_view kTracesPath = "/v1/traces";

struct Variable {
  explicit Variable(std::string own_name)
      : name(std::move(own_name)), value(environment_variable(name)) {}

  bool is(std::string_view word) const { return equals_ignoring_case(value, word); }
  explicit operator bool() const { return !value.empty(); }

  std::string name;
  std::string value;
};

// The one for traces wins over the one for all signals.
Variable exporter_variable(const std::string& suffix) {
  Variable for_traces("OTEL_EXPORTER_OTLP_TRACES_" + suffix);
  return for_traces ? for_traces : Variable("OTEL_EXPORTER_OTLP_" + suffix);
}

bool is_sendable(std::string_view name, std::string_view value) {
  return http::is_header_name(name) && !http::is_framing_header(name) &&
         !name.starts_with("content-") &&
         std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; });
}

class SetupReader {
 public:
  explicit SetupReader(const OtelSettings& settings) : settings_(settings) {}

  Result<Setup> read() {
    if (auto located = read_endpoint(); !located) return fail(located.error());
    if (auto trusted = read_tls(); !trusted) return fail(trusted.error());
    read_headers();
    read_limits();
    read_sampler();
    read_resource();
    const Variable propagators("OTEL_PROPAGATORS");
    if (propagators && propagators.value.find("tracecontext") == std::string::npos) {
      ignore(propagators, "the router always uses tracecontext");
    }
    return std::move(setup_);
  }

 private:
  // The value is left out, since it may be a key.
  void ignore(const Variable& variable, std::string_view why) {
    setup_.warnings.push_back(fmt::format("{} is ignored: {}", variable.name, why));
  }

  std::optional<Protocol> given_protocol() {
    Variable given = exporter_variable("PROTOCOL");
    if (!settings_.protocol.empty()) given.value = settings_.protocol;
    if (!given) return std::nullopt;
    if (given.is("grpc")) return Protocol::grpc;
    if (given.is("http/protobuf")) return Protocol::http;
    ignore(given, "it is neither grpc nor http/protobuf");
    return given.is("http/json") ? std::optional(Protocol::http) : std::nullopt;
  }

  Result<> read_endpoint() {
    const Variable variable = exporter_variable("ENDPOINT");
    const bool from_flag = !settings_.endpoint.empty();
    const std::string& text = from_flag ? settings_.endpoint : variable.value;
    const bool has_scheme = text.find("://") != std::string::npos;
    const bool tls_by_default = !from_flag && !exporter_variable("INSECURE").is("true");
    const char* scheme = settings_.secure || tls_by_default ? "https://" : "http://";
    auto unusable = [&](std::string_view why) {
      return fail(
          fmt::format("{} cannot be used: {}", from_flag ? "--otel-endpoint" : variable.name, why));
    };
    Result<Url> parsed = Url::parse(has_scheme ? text : scheme + text);
    if (!parsed) return unusable(parsed.error());
    Url& url = collector_.url = std::move(*parsed);
    url.tls |= settings_.secure;

    const bool has_path = !url.target.empty() && url.target != "/";
    collector_.protocol = given_protocol().value_or(
        has_path || url.port == kHttpPort ? Protocol::http : Protocol::grpc);
    const bool is_grpc = collector_.protocol == Protocol::grpc;
    const bool has_port = url.authority == join_host_port(url.host, url.port);
    if (!has_scheme && !has_port && !url.tls) {
      url.port = is_grpc ? kGrpcPort : kHttpPort;
      url.authority = join_host_port(url.host, url.port);
    }
    if (is_grpc) {
      url.target.clear();
    } else if (from_flag ? !has_path : variable.name == "OTEL_EXPORTER_OTLP_ENDPOINT") {
      std::string path = url.target.substr(0, url.target.find('?'));
      const std::string query = url.target.substr(path.size());
      if (path.ends_with('/')) path.pop_back();
      url.target = path.append(kTracesPath).append(query);
    } else if (url.target.empty()) {
      url.target = "/";
    }
    return {};
  }

  Result<> read_tls() {
    if (!collector_.url.tls) return {};
    http::TlsSettings& tls = collector_.tls;
    const std::pair<const char*, std::string*> files[] = {
        {"CERTIFICATE", &tls.trusted_pem},
        {"CLIENT_CERTIFICATE", &tls.certificate_pem},
        {"CLIENT_KEY", &tls.key_pem}};
    for (const auto& [suffix, pem] : files) {
      const Variable path = exporter_variable(suffix);
      if (!path) continue;
      Result<std::string> text = read_file(path.value);
      if (text && text->empty()) text = fail(path.value + " is empty");
      if (!text) return fail(path.name + ": " + text.error());
      *pem = std::move(*text);
    }
    return {};
  }

  Pairs pairs_in(const Variable& variable) {
    Pairs pairs;
    for (std::string_view item : split(variable.value, ',')) {
      if (item.empty()) continue;
      const size_t equals = item.find('=');
      if (equals == 0 || equals == item.npos) {
        ignore(variable, "an item is not NAME=VALUE");
        return {};
      }
      pairs[percent_decode(trim(item.substr(0, equals)))] =
          percent_decode(trim(item.substr(equals + 1)));
    }
    return pairs;
  }

  void read_headers() {
    const Variable variable = exporter_variable("HEADERS");
    for (const auto& [given_name, value] : pairs_in(variable)) {
      std::string name = given_name;
      std::ranges::transform(name, name.begin(), to_lower);
      if (!is_sendable(name, value)) {
        collector_.headers.clear();
        return ignore(variable, "an item cannot be sent as a header");
      }
      collector_.headers[name] = trim(value);
    }
  }

  std::optional<int64_t> number_in(const Variable& variable, int64_t least, int64_t most) {
    const std::optional<int64_t> number = parse_integer(variable.value);
    if (number && *number >= least && *number <= most) return number;
    if (variable) ignore(variable, fmt::format("it is not a number from {} to {}", least, most));
    return std::nullopt;
  }

  void read_limits() {
    using std::chrono::milliseconds;
    constexpr int64_t kHourMs = 3'600'000;
    constexpr int64_t kMostSpans = 1 << 20;
    Batching& batching = setup_.batching;
    if (auto ms = number_in(exporter_variable("TIMEOUT"), 1, kHourMs)) {
      collector_.timeout = milliseconds(*ms);
    }
    if (auto ms = number_in(Variable("OTEL_BSP_SCHEDULE_DELAY"), 0, kHourMs)) {
      batching.delay = milliseconds(*ms);
    }
    if (auto count = number_in(Variable("OTEL_BSP_MAX_QUEUE_SIZE"), 2, kMostSpans)) {
      batching.queue_spans = *count;
    }
    if (auto count = number_in(Variable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), 1, kMostSpans)) {
      batching.batch_spans = *count;
    }
    const Variable compression = exporter_variable("COMPRESSION");
    collector_.gzip = compression.is("gzip");
    if (compression && !collector_.gzip && !compression.is("none")) {
      ignore(compression, "it is neither gzip nor none");
    }
  }

  void read_sampler() {
    constexpr std::string_view kParentBased = "parentbased_";
    const Variable variable("OTEL_TRACES_SAMPLER");
    if (!variable) return;
    Variable root = variable;
    Sampler sampler{.follows_parent = starts_with_ignoring_case(root.value, kParentBased)};
    if (sampler.follows_parent) root.value.erase(0, kParentBased.size());
    if (root.is("always_off")) {
      sampler.ratio = 0;
    } else if (root.is("traceidratio")) {
      const Variable argument("OTEL_TRACES_SAMPLER_ARG");
      const std::optional<double> ratio = parse_real(argument.value);
      if (ratio && *ratio >= 0 && *ratio <= 1) {
        sampler.ratio = *ratio;
      } else if (argument) {
        ignore(argument, "it is not a number from 0 to 1");
      }
    } else if (!root.is("always_on")) {
      return ignore(variable,
                    "it is not always_on, always_off or traceidratio, or one of these after "
                    "parentbased_");
    }
    setup_.sampler = sampler;
  }

  void read_resource() {
    Pairs& resource = setup_.resource = pairs_in(Variable("OTEL_RESOURCE_ATTRIBUTES"));
    if (const Variable name("OTEL_SERVICE_NAME"); name) resource["service.name"] = name.value;
    if (!settings_.service_name.empty()) resource["service.name"] = settings_.service_name;
    resource.insert({{"service.name", "vllm-router"},
                     {"service.version", "1.0.0"},
                     {"telemetry.sdk.name", "warmroute"},
                     {"telemetry.sdk.language", "cpp"},
                     {"telemetry.sdk.version", std::string(version())}});
  }

  const OtelSettings& settings_;
  Setup setup_;
  Collector& collector_ = setup_.collector;
};

}  // namespace

bool names_collector(const OtelSettings& settings) {
  return !settings.endpoint.empty() || static_cast<bool>(exporter_variable("ENDPOINT"));
}

std::string_view disabling_variable() {
  if (Variable("OTEL_SDK_DISABLED").is("true")) return "OTEL_SDK_DISABLED";
  const Variable exporters("OTEL_TRACES_EXPORTER");
  auto is_otlp = [](std::string_view name) { return equals_ignoring_case(name, "otlp"); };
  const bool excluded = exporters && std::ranges::none_of(split(exporters.value, ','), is_otlp);
  return excluded ? "OTEL_TRACES_EXPORTER" : "";
}

Result<Setup> read_setup(const OtelSettings& settings) { return SetupReader(settings).read(); }

}  // namespace warmroute::otel
