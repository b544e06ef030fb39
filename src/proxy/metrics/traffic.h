#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "fleet/snapshot.h"
#include "fleet/verdict.h"
#include "lib/base/string_map.h"
#include "lib/net/error.h"
#include "lib/telemetry/metrics.h"
#include "protocol/reply_scanner.h"
#include "proxy/metrics/recent_requests.h"

// What the router counts of the requests that pass. Every call is for any thread.
namespace warmroute {

using ModelFilter = std::function<bool(std::string_view model)>;

struct ModelTraffic {
  ModelTraffic();

  Counter incoming;
  Histogram first_token_s;
  Histogram token_gap_s;
};

// How one attempt at one server went.
struct AttemptRecord {
  std::string_view model;
  TimePoint started_at;
  std::optional<TimePoint> first_output_at;
  TimePoint ended_at;
  RecentRequests::Mean token_gap_s;
  Usage usage;
  Verdict verdict = Verdict::inconclusive;
  std::optional<http::Fault> fault;
};

// The requests sent to one engine or provider.
class ServerTraffic {
 public:
  static constexpr size_t kFaultKinds = static_cast<size_t>(http::Fault::cancelled);

  using VerdictCounts = std::array<uint64_t, static_cast<size_t>(Verdict::engine_fault) + 1>;

  struct PerModel {
    PerModel();

    Counter input_tokens;
    Counter output_tokens;
    std::array<Counter, kFaultKinds> faults;
    Histogram success_latency_s;
    Histogram error_latency_s;
  };

  struct Reading {
    RecentRequests::Sums recent;
    uint64_t finished = 0;
    VerdictCounts verdicts{};
    std::vector<std::pair<std::string, std::shared_ptr<const PerModel>>> models;
  };

  explicit ServerTraffic(Duration window) : recent_(window) {}

  void record_dispatch(TimePoint now);
  void record_end(const AttemptRecord& attempt);
  Reading read(TimePoint now) const;
  void keep_models(const ModelFilter& keeps);

 private:
  mutable std::mutex mutex_;
  RecentRequests recent_;
  uint64_t finished_ = 0;
  VerdictCounts verdicts_{};
  StringMap<std::shared_ptr<PerModel>> models_;
};

class Traffic {
 public:
  struct ServerReading {
    std::shared_ptr<const Engine> engine;
    ServerTraffic::Reading traffic;
  };

  explicit Traffic(Duration window);

  // Drops the series of engines that are gone, and of the models that `keeps` rejects.
  void forget_what_is_gone(const ModelFilter& keeps);

  // These take a lock: keep what they give.
  std::shared_ptr<ServerTraffic> of_engine(const Engine& engine);
  std::shared_ptr<ServerTraffic> of_provider(std::string_view name);
  std::shared_ptr<ModelTraffic> of_model(std::string_view name);
  // For a model that nobody serves. An autoscaler may be waiting for it, so it has a label of its
  // own, up to a bound on the number of such labels.
  void count_unknown_model(std::string_view name);

  Histogram& router_delay_s() { return router_delay_s_; }
  const Histogram& router_delay_s() const { return router_delay_s_; }
  Counter retries;
  Counter retries_over_budget;
  Counter trials;
  Counter splits;

  Duration window() const { return window_; }

  // Only the servers that are in service and have had a request.
  std::vector<ServerReading> read_servers(const Snapshot& snapshot, TimePoint now) const;
  std::map<std::string, ServerTraffic::Reading> read_providers(TimePoint now) const;
  std::map<std::string, std::shared_ptr<const ModelTraffic>> read_models() const;

 private:
  struct EngineEntry {
    std::weak_ptr<const Engine> engine;
    std::shared_ptr<ServerTraffic> traffic;
  };

  const Duration window_;
  Histogram router_delay_s_;
  mutable std::mutex mutex_;
  std::map<uint64_t, EngineEntry> engines_;  // by serial
  StringMap<std::shared_ptr<ServerTraffic>> providers_;
  StringMap<std::shared_ptr<ModelTraffic>> models_;
  StringMap<std::shared_ptr<ModelTraffic>> unknown_models_;
};

}  // namespace warmroute
