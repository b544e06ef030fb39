#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "cache_index/index.h"
#include "simulation/engine_model/modelled_engine.h"
#include "simulation/replay/simulation.h"

namespace warmroute::replay {

inline constexpr std::string_view kModelName = "replay";
inline constexpr std::string_view kPrefillLabel = "prefill";
inline constexpr std::string_view kDecodeLabel = "decode";

// Modelled engines as a router knows them: through replies, and through KV events and scrapes that
// arrive late. A request's id is its position in the trace.
class ModelledFleet {
 public:
  using TokenSink = std::function<void(std::span<const ModelledToken>, TimePoint)>;

  ModelledFleet(const Trace& trace, const Scenario& scenario, Duration scrape_interval,
                TokenSink on_tokens);
  ~ModelledFleet();

  // Each replica of the router has engines and an index of its own.
  struct View {
    SharedSnapshot snapshot;
    const FleetModel* model;  // in the snapshot
    std::shared_ptr<KvIndex> index;
    std::shared_ptr<LoadBoards> load_boards = std::make_shared<LoadBoards>();

    Engine& engine(EngineSlot slot) const { return *snapshot->members[slot].engine; }
  };

  const std::vector<View>& views() const { return views_; }
  // Without this the index stays empty, which saves time for a policy that does not read it.
  void publish_kv_events();

  // False if the request is too large for the engine.
  bool send(size_t request, Stage stage, const Engine& engine, TimePoint now);
  // For a fault to pause or slow an engine, or to take a request back.
  ModelledEngine& engine(EngineSlot slot);
  // kNever if every engine is idle.
  TimePoint next_step() const { return steps_.empty() ? kNever : steps_.front().first; }
  void run_next_step();
  // Brings the index and the engines' reports up to `now`.
  void deliver_signals(TimePoint now);

 private:
  class Node;

  View make_view() const;
  void schedule(Node& node);
  void send_signal(TimePoint now, std::function<void()> deliver);
  void scrape_if_due(TimePoint now);

  const Trace& trace_;
  const std::vector<const TraceRequest*> with_answers_;  // by request
  const size_t prefill_engines_;
  const Duration signal_delay_;
  const Duration scrape_interval_;
  const TokenSink on_tokens_;
  std::vector<View> views_;
  bool publishes_events_ = false;
  std::vector<std::unique_ptr<Node>> nodes_;             // by slot
  std::vector<std::pair<TimePoint, EngineSlot>> steps_;  // a heap, with the earliest first
  std::deque<std::pair<TimePoint, std::function<void()>>> signals_;
  TimePoint next_scrape_;
};

// The chained hashes of a request's blocks, a partial last one included.
std::vector<uint64_t> block_names(const TraceRequest& request);

}  // namespace warmroute::replay
