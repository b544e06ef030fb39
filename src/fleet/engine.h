#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "fleet/activity.h"
#include "fleet/health.h"
#include "fleet/traits.h"
#include "lib/base/clock.h"
#include "lib/base/url.h"

namespace warmroute {

// A small number that indexes per-engine tables. No two living engines share one, but a later
// engine may reuse it: compare Engine::serial to notice.
using EngineSlot = uint32_t;

// What the engine said of its load, summed over its data-parallel ranks. What it did not say is
// empty.
struct EngineReport {
  TimePoint scraped_at;
  std::optional<double> running;
  std::optional<double> waiting;
  std::optional<double> kv_usage;  // 0 to 1, the mean over the ranks
  std::optional<double> prefix_cache_hit_rate;
  std::optional<double> prefix_cache_hits;
  std::optional<double> prefix_cache_queries;
  std::optional<double> progress;  // a counter that rises while the engine computes
  uint32_t ranks = 1;
  uint32_t first_rank = 0;  // within a deployment of several servers
  // No engine has a size of 0, so here that stands for unknown.
  uint32_t block_tokens = 0;
  uint64_t kv_capacity_tokens = 0;
  uint32_t batch_slots = 0;
  uint32_t adapter_slots = 0;
};

// One inference server. It outlives snapshots, and its own removal while requests are in flight.
// Every call is for any thread.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  // `url_text` must be one that Url::parse accepts.
  Engine(std::string url_text, std::string engine_id, EngineSlot engine_slot);

  const std::string url;  // spelled as configured or discovered
  const std::string id;
  const Url address;  // its target has no trailing slash
  const EngineSlot slot;
  const uint64_t serial;  // never reused

  EngineHealth health;
  EngineActivity activity;

  // The load that policies weigh: the requests of every replica.
  uint32_t in_flight() const { return own_in_flight() + peers_in_flight(); }
  uint32_t peers_in_flight() const { return peers_in_flight_.load(std::memory_order_relaxed); }
  void set_peers_in_flight(uint32_t count) { peers_in_flight_ = count; }
  // Requests that hold a lease here, and those of them with no reply byte yet.
  uint32_t own_in_flight() const { return in_flight_.load(std::memory_order_relaxed); }
  uint32_t prefilling() const { return prefilling_.load(std::memory_order_relaxed); }

  // Nothing before the first scrape and after a failed one.
  std::optional<EngineReport> report() const;
  void set_report(const std::optional<EngineReport>& report);

  EngineKind kind() const { return kind_.load(std::memory_order_relaxed); }
  std::shared_ptr<const EngineTraits> traits() const;
  void set_traits(EngineTraits traits);

 private:
  friend class Lease;
  std::atomic<EngineKind> kind_ = EngineKind::vllm;
  std::atomic<uint32_t> in_flight_ = 0;
  std::atomic<uint32_t> peers_in_flight_ = 0;
  std::atomic<uint32_t> prefilling_ = 0;
  mutable std::mutex mutex_;
  std::optional<EngineReport> report_;
  std::shared_ptr<const EngineTraits> traits_ = std::make_shared<const EngineTraits>();
};

// Counts one request against an engine for as long as it lives.
class Lease {
 public:
  Lease() = default;
  explicit Lease(Engine& engine);
  Lease(Lease&& other) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease() {
    if (engine_) release();
  }

  explicit operator bool() const { return engine_ != nullptr; }
  Engine& engine() const { return *engine_; }

  void start_decoding();
  void release();

 private:
  std::shared_ptr<Engine> engine_;
  bool prefilling_ = true;
};

}  // namespace warmroute
