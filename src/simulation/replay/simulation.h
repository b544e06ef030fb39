#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "lib/base/result.h"
#include "placement/queue/queue_settings.h"
#include "simulation/engine_model/profile.h"
#include "simulation/replay/contenders.h"
#include "simulation/replay/fault.h"
#include "simulation/replay/rivals/splitting.h"
#include "simulation/replay/trace.h"

namespace warmroute::replay {

struct Scenario {
  std::vector<EngineProfile> engines;
  size_t prefill_engines = 0;  // the first of them; the others then decode
  SplitRule split_rule;        // for the rivals
  double speedup = 1;
  bool kv_events = true;
  bool tokenizer = true;                                  // rivals always have one
  Duration signal_delay = std::chrono::milliseconds(20);  // of KV events and scrapes
  Duration scrape_interval = std::chrono::seconds(30);
  QueueSettings queue;
  size_t replicas = 1;  // each request goes to one of them at random
  bool shares_load = true;
  Fault fault;
  LatencyGoal goal;
  automatic::Tuning tuning;
};

// What became of one request. Times count from its arrival at the router.
struct RequestOutcome {
  bool rejected = true;
  uint32_t engine = 0;
  uint32_t cached_tokens = 0;
  double held_s = 0;
  double first_token_s = 0;
  double last_token_s = 0;
  uint32_t attempts_in_fault = 0;   // those that began while the fault lasted
  uint32_t attempts_on_faulty = 0;  // those of them that went to the faulty engine
  bool loaded_adapter = false;
  double arrived_s = 0;  // since the start of the replay
  bool was_split = false;
};

// Runs the trace through the router's own decisions and modelled engines, in virtual time. The
// outcomes are in the trace's order. `progress` is told how many requests have arrived.
Result<std::vector<RequestOutcome>> simulate(const Trace& trace, const Scenario& scenario,
                                             const Contender& contender,
                                             const std::function<void(size_t)>& progress = {});

}  // namespace warmroute::replay
