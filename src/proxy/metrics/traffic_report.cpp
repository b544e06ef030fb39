#include "proxy/metrics/traffic_report.h"

#include <algorithm>
#include <cmath>

#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

using Server = Traffic::ServerReading;
using PerModel = ServerTraffic::PerModel;

// By http::Fault. These are the names of the Python router's exceptions, which dashboards match.
constexpr std::array<std::string_view, ServerTraffic::kFaultKinds> kErrorTypes = {
    "ClientConnectorError", "ClientOSError",       "ServerDisconnectedError",
    "TimeoutError",         "ClientResponseError", "ClientPayloadError"};

double decoding(const Engine& engine) {
  // The two counts are not read in one step.
  return std::max(0.0, static_cast<double>(engine.own_in_flight()) - engine.prefilling());
}

double qps(const Server& server, Duration window) {
  return static_cast<double>(server.traffic.recent.dispatches) / to_seconds(window);
}

void write_request_gauges(const std::vector<Server>& servers, Duration window, MetricsWriter& out) {
  auto gauge = [&](std::string_view name, std::string_view help, auto value_of) {
    out.gauge(name, help);
    for (const Server& server : servers) {
      out.sample({{"server", server.engine->url}}, value_of(server));
    }
  };
  gauge("vllm:current_qps", "Requests sent per second, over the stats window.",
        [&](const Server& server) { return qps(server, window); });
  gauge("vllm:avg_latency", "Mean seconds of a request, over the stats window.",
        [](const Server& server) { return server.traffic.recent.latency_s.value(); });
  gauge("vllm:avg_decoding_length", "Mean seconds from a reply's first byte to its last.",
        [](const Server& server) { return server.traffic.recent.decoding_s.value(); });
  gauge("vllm:avg_itl", "Mean seconds between the events of a stream.",
        [](const Server& server) { return server.traffic.recent.token_gap_s.value(); });
  gauge("vllm:num_prefill_requests", "Requests in flight with no reply byte yet.",
        [](const Server& server) { return server.engine->prefilling(); });
  gauge("vllm:num_decoding_requests", "Requests in flight whose reply has begun.",
        [](const Server& server) { return decoding(*server.engine); });
  gauge("vllm:num_requests_running", "Requests in flight from this router.",
        [](const Server& server) { return server.engine->own_in_flight(); });
  gauge("vllm:num_requests_swapped", "Always 0, since vLLM no longer swaps requests.",
        [](const Server&) { return 0; });
}

void write_engine_gauges(const Snapshot& snapshot, MetricsWriter& out) {
  auto scraped = [&](std::string_view name, std::string_view help,
                     std::optional<double> EngineReport::* value) {
    out.gauge(name, help);
    for (const Member& member : snapshot.members) {
      if (const auto known = member.engine->report().value_or(EngineReport()).*value)
        out.sample({{"server", member.engine->url}}, *known);
    }
  };
  scraped("vllm:gpu_prefix_cache_hit_rate", "The engine's prefix cache hit rate.",
          &EngineReport::prefix_cache_hit_rate);
  scraped("vllm:gpu_prefix_cache_hits_total", "Tokens that the engine found in its prefix cache.",
          &EngineReport::prefix_cache_hits);
  scraped("vllm:gpu_prefix_cache_queries_total", "Tokens that the engine looked up in its cache.",
          &EngineReport::prefix_cache_queries);
  out.gauge("vllm:healthy_pods_total", "1 for each engine in service.");
  for (const Member& member : snapshot.members) {
    if (member.is_listed()) out.sample({{"server", member.engine->url}}, 1);
  }
}

void write_server_totals(const std::vector<Server>& servers,
                         const std::map<std::string, ServerTraffic::Reading>& providers,
                         MetricsWriter& out) {
  auto for_each_model = [&](auto write) {
    auto write_all = [&](std::string_view server, const ServerTraffic::Reading& traffic) {
      for (const auto& [model, counts] : traffic.models) {
        write(Label{"server", server}, Label{"model", model}, *counts);
      }
    };
    for (const Server& server : servers) write_all(server.engine->url, server.traffic);
    for (const auto& [name, traffic] : providers) write_all(name, traffic);
  };
  out.counter("vllm:input_tokens_total", "Prompt tokens, from the usage in replies.");
  for_each_model([&](Label server, Label model, const PerModel& counts) {
    out.sample({server, model}, counts.input_tokens);
  });
  out.counter("vllm:output_tokens_total", "Generated tokens, from the usage in replies.");
  for_each_model([&](Label server, Label model, const PerModel& counts) {
    out.sample({server, model}, counts.output_tokens);
  });
  out.counter("vllm:request_errors_total", "Attempts that failed in transport.");
  for_each_model([&](Label server, Label model, const PerModel& counts) {
    for (size_t kind = 0; kind < kErrorTypes.size(); ++kind) {
      if (counts.faults[kind].value() == 0) continue;
      out.sample({server, model, {"error_type", kErrorTypes[kind]}}, counts.faults[kind]);
    }
  });
  out.histogram("vllm:request_latency_seconds", "Seconds that each attempt took.");
  for_each_model([&](Label server, Label model, const PerModel& counts) {
    if (counts.success_latency_s.count() > 0) {
      out.sample({server, model, {"status", "success"}}, counts.success_latency_s);
    }
    if (counts.error_latency_s.count() > 0) {
      out.sample({server, model, {"status", "error"}}, counts.error_latency_s);
    }
  });
}

void write_attempts(const Traffic& traffic, const std::vector<Server>& servers,
                    MetricsWriter& out) {
  constexpr std::string_view kVerdicts[] = {"inconclusive", "success", "client_fault", "busy",
                                            "engine_fault"};
  out.counter("warmroute_attempts_total", "Attempts at an engine, by how they ended.");
  for (const Server& server : servers) {
    for (size_t i = 0; i < std::size(kVerdicts); ++i) {
      out.sample({{"server", server.engine->url}, {"verdict", kVerdicts[i]}},
                 static_cast<double>(server.traffic.verdicts[i]));
    }
  }
  out.counter("warmroute_retries_total", "Attempts that followed a failed one.")
      .sample({}, traffic.retries);
  out.counter("warmroute_retries_over_budget_total", "Retries that the retry budget did not allow.")
      .sample({}, traffic.retries_over_budget);
  out.counter("warmroute_trials_total", "Requests sent to see whether an engine has recovered.")
      .sample({}, traffic.trials);
  out.counter("warmroute_splits_total", "Attempts at a decode engine that another prefilled for.")
      .sample({}, traffic.splits);
}

void write_model_totals(const Traffic& traffic, MetricsWriter& out) {
  const auto models = traffic.read_models();
  out.counter("vllm:num_incoming_requests_total", "Requests received, served or not.");
  for (const auto& [name, model] : models) out.sample({{"model", name}}, model->incoming);
  auto histogram = [&](std::string_view family, std::string_view help,
                       Histogram ModelTraffic::* member) {
    out.histogram(family, help);
    for (const auto& [name, model] : models) {
      if (((*model).*member).count() > 0) out.sample({{"model", name}}, (*model).*member);
    }
  };
  histogram("warmroute_time_to_first_token_seconds",
            "Seconds from a streamed request's arrival to its first event.",
            &ModelTraffic::first_token_s);
  histogram("warmroute_time_between_tokens_seconds", "Seconds between the events of a stream.",
            &ModelTraffic::token_gap_s);
  out.histogram("warmroute_router_delay_seconds",
                "Seconds from a request's last byte to its placement, any queueing included.")
      .sample({}, traffic.router_delay_s());
}

}  // namespace

void write_traffic_metrics(const Traffic& traffic, const Snapshot& snapshot, MetricsWriter& out) {
  const std::vector<Server> servers = traffic.read_servers(snapshot, Clock::now());
  write_request_gauges(servers, traffic.window(), out);
  write_engine_gauges(snapshot, out);
  write_server_totals(servers, traffic.read_providers(Clock::now()), out);
  write_attempts(traffic, servers, out);
  write_model_totals(traffic, out);
}

void log_traffic(const Traffic& traffic, const Snapshot& snapshot) {
  const std::vector<Server> servers = traffic.read_servers(snapshot, Clock::now());
  log::info("Stats: {} engines, of which {} have had requests", snapshot.members.size(),
            servers.size());
  for (const Server& server : servers) {
    const EngineReport report = server.engine->report().value_or(EngineReport());
    log::info(
        "Stats for {}: QPS {:.2f}, TTFT {:.3f} s, latency {:.3f} s, prefilling {}, decoding {}, "
        "finished {}; the engine reports running {}, waiting {}, cache hit rate {:.2f}",
        server.engine->url, qps(server, traffic.window()),
        server.traffic.recent.first_byte_s.value(), server.traffic.recent.latency_s.value(),
        server.engine->prefilling(), decoding(*server.engine), server.traffic.finished,
        report.running.value_or(NAN), report.waiting.value_or(NAN),
        report.prefix_cache_hit_rate.value_or(NAN));
  }
}

}  // namespace warmroute
