#include <algorithm>

#include "app/config/options.h"
#include "lib/base/memory_budget.h"

namespace warmroute {
namespace {

Result<> check_extra_routes(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const bool is_plain = std::ranges::none_of(path, [](char c) {
      return c <= ' ' || c > '~' || c == '?' || c == '#' || c == '{' || c == '*';
    });
    if (!path.starts_with('/') || !is_plain) {
      return fail("--extra-routes: '" + path + "' must be an exact path, such as /v1/videos");
    }
  }
  return {};
}

}  // namespace

void add_serving_options(flags::Table& table, Settings& settings) {
  table.section("Listening");
  table.add("threads", flags::integer(settings.threads, 0, 1024), "Event loops that serve clients.")
      .default_is("one per core, within the cgroup's CPU limit");
  table.add("drain-delay", flags::seconds(settings.drain_delay),
            "After SIGTERM, how long new requests are still taken while /health fails.");
  table.add("drain-timeout", flags::seconds(settings.drain_timeout),
            "After the drain delay, how long open requests may take to finish.");

  ProxySettings& proxy = settings.proxy;
  table.section("Forwarding");
  table
      .add("max-instance-failover-reroute-attempts", flags::integer(proxy.failover_attempts),
           "Other engines to try after one fails a request before its first output. An engine that "
           "is busy, cannot be reached or aborts with no output is always passed over.")
      .default_is("1");
  table.add("connect-timeout", flags::seconds(proxy.connect_timeout),
            "Longest wait for a connection to an engine. 0 is no limit.");
  table.add(
      "reply-timeout", flags::seconds(proxy.reply_timeout),
      "Longest wait for the headers of an engine's reply, after which the client gets 504. An "
      "answer that is not streamed has no headers until it is complete. 0 is no limit.");
  table.add("stream-silence-timeout", flags::seconds(proxy.stream_silence_timeout),
            "Longest silence of an engine once its reply has begun. A stream's comments do not end "
            "a silence. 0 is no limit.");
  table.add("sse-keep-alive-interval", flags::seconds(proxy.keep_alive.interval),
            "How long a stream may be silent before its client is sent a comment. 0 sends none.");
  table.add("keep-alive-in-queue", flags::toggle(proxy.keep_alive.in_queue),
            "Sends the head and comments to a stream that is still waiting for an engine. A later "
            "refusal is then an error event instead of a status.");
  table.add("extra-routes", flags::list(settings.extra_routes, "PATH,..."),
            "Further paths to forward. A POST to one goes to an engine of the model that its JSON "
            "or form names.");
  table.require([&settings] { return check_extra_routes(settings.extra_routes); });
  table
      .add("engine-ca-file", flags::text(settings.engine_ca_file, "FILE"),
           "PEM certificates that https:// engines are verified against.")
      .default_is("the system's");

  http::ServerLimits& limits = settings.limits;
  table.section("Limits");
  table
      .add("memory-limit", flags::bytes(settings.memory_limit),
           "The memory to stay within: at least 64MiB, or 0 for no limit. Each bound on memory "
           "whose option is not "
           "given is lowered to a share of it.")
      .default_is("the cgroup's limit");
  table.require([&settings]() -> Result<> {
    if (settings.memory_limit == 0 || settings.memory_limit >= kLeastMemoryLimit) return {};
    return fail("--memory-limit must be at least 64MiB, or 0");
  });
  table.add("max-body-size", flags::bytes(limits.max_body_bytes, 1),
            "Largest request body, also after decompression. A larger one gets 413.");
  table.add("max-header-size", flags::bytes(limits.max_head_bytes, 1024),
            "Largest request line and headers together. Larger ones get 431.");
  table.add("max-json-depth", flags::integer(limits.max_json_depth, 1),
            "Deepest nesting of a JSON body. A deeper one gets 400.");
  table.add("max-connections", flags::integer(limits.max_connections, 1),
            "Most connections from clients, and never more than half the limit on open files. "
            "Further ones get 503.");
  table.add("max-buffered-size", flags::bytes(limits.max_buffered_bytes, 1),
            "Most bytes of request bodies in memory at once, of which bodies above 1 MiB may take "
            "three quarters. Further requests get 503. A model or tenant that holds twice as much "
            "as is free gets 429.");
  table.require([&limits]() -> Result<> {
    if (limits.max_body_bytes <=
        MemoryBudget(limits.max_buffered_bytes).limit_for(limits.max_body_bytes))
      return {};
    return fail("--max-body-size must be at most three quarters of --max-buffered-size");
  });
  table.add("client-idle-timeout", flags::seconds(limits.idle_timeout),
            "How long a client's connection may stay open with no request. 0 is no limit.");
  table.add("client-header-timeout", flags::seconds(limits.head_timeout),
            "How long a client may take to send its headers. 0 is no limit.");
  table.add("client-body-timeout", flags::seconds(limits.body_timeout),
            "How long a client may take to send its body. 0 is no limit.");
  table.add("client-read-timeout", flags::seconds(limits.send_silence_timeout),
            "How long a client may read nothing of its reply. 0 is no limit.");

  AccessSettings& access = settings.access;
  table.section("Access");
  table.add("tls-cert-file", flags::text(access.certificate_path, "FILE"),
            "Serve HTTPS with this PEM certificate chain. It is read again when it changes.");
  table.add("tls-key-file", flags::text(access.private_key_path, "FILE"),
            "The certificate's PEM private key.");
  table.require([&access]() -> Result<> {
    if (access.certificate_path.empty() == access.private_key_path.empty()) return {};
    return fail("--tls-cert-file and --tls-key-file go together");
  });
  table.add("client-keys-file", flags::text(access.keys_path, "FILE"),
            "Require a key from this YAML or JSON file. It is read again when it changes.");
  table.add("cors-origins", flags::list(access.cors_origins, "ORIGIN,..."),
            "Origins whose pages may call the router, such as https://chat.example.com, or *.");

  table.section("Logging");
  table.add("no-access-log", flags::toggle(settings.access_log, false),
            "Leave out the access line of each request.");
  table.add("request-stats-window", flags::positive_seconds(proxy.request_stats_window),
            "Window of the QPS and mean-latency gauges.");
}

}  // namespace warmroute
