#pragma once

#include <map>
#include <string>
#include <vector>

#include "extensions/tracing/otel/sampler.h"
#include "extensions/tracing/otel/settings.h"
#include "lib/base/clock.h"
#include "lib/base/result.h"
#include "lib/base/url.h"
#include "lib/net/tls.h"

namespace warmroute::otel {

enum class Protocol { grpc, http };

using Pairs = std::map<std::string, std::string>;

struct Collector {
  Protocol protocol = Protocol::grpc;
  Url url;        // for HTTP, with the whole path
  Pairs headers;  // names are in lower case; values are secret
  http::TlsSettings tls;
  bool gzip = false;
  Duration timeout = std::chrono::seconds(10);

  // For logs.
  std::string origin() const { return (url.tls ? "https://" : "http://") + url.authority; }
};

struct Batching {
  size_t queue_spans = 2048;
  size_t batch_spans = 512;
  Duration delay = std::chrono::seconds(5);
};

// What the flags and the OTEL_* variables come to. A flag wins.
struct Setup {
  Collector collector;
  Batching batching;
  Sampler sampler;
  Pairs resource;
  std::vector<std::string> warnings;  // about variables that were ignored
};

bool names_collector(const OtelSettings& settings);
// The variable that switches tracing off, if one does.
std::string_view disabling_variable();

// Blocks while it reads certificates.
Result<Setup> read_setup(const OtelSettings& settings);

}  // namespace warmroute::otel
