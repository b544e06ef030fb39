#pragma once

#include <memory>
#include <vector>

#include "cache_index/index.h"
#include "lib/async/task.h"
#include "placement/plan.h"
#include "proxy/call.h"
#include "proxy/decision_observer.h"
#include "tokenizer/tokenizers.h"

namespace warmroute {

// What one request carries from one placement to the next.
struct PlacementState {
  std::shared_ptr<const Engine> pinned;  // if only one engine can take it, no policy is asked
  std::vector<uint64_t> excluded;        // by serial: the engines that have failed it
  bool may_be_trial = false;             // cleared by the first placement
  const Engine* on_trial = nullptr;      // the engine that this request is a trial of
  std::shared_ptr<RequestFacts> facts;   // learnt once
  // Set if the call has another target to turn to: how long it may wait for this one.
  std::optional<Duration> longest_wait;
  bool gave_way = false;    // it was refused only because of that
  std::string_view policy;  // the name of the one that placed it
};

// The one way to a policy, for every route, every kind of body and every retry. Any loop.
class Placer {
 public:
  Placer(Tokenizers& tokenizers, KvIndex& kv_index)
      : tokenizers_(tokenizers), kv_index_(kv_index) {}

  // Before serving begins.
  void add_observer(DecisionObserver& observer) { observers_.push_back(&observer); }

  // Learns what the policy needs to know of the request, then chooses among the engines that have
  // not failed it. `stage` asks for a whole plan, or for one leg again. A first attempt may have
  // to wait in the queue.
  Task<Result<Plan, ApiError>> place(const Call& call, const Request& request, Stage stage,
                                     PlacementState& state);
  // What `place` would do with a new call. It changes no later decision.
  Task<Result<ObservedDecision, ApiError>> dry_run(const Call& call, const Request& request);

 private:
  Task<Result<Plan, ApiError>> decide(const Call& call, const Request& request, Stage stage,
                                      PlacementState& state, DecisionTrace* trace);
  Task<Result<Plan, ApiError>> decide_for(DecisionObserver& observer, const Call& call,
                                          const Request& request, Stage stage,
                                          PlacementState& state);
  Task<std::shared_ptr<RequestFacts>> describe(const Call& call, const Request& request,
                                               const RoutingTable& table, const Target& target,
                                               bool will_be_sent);

  Tokenizers& tokenizers_;
  KvIndex& kv_index_;
  std::vector<DecisionObserver*> observers_;
};

}  // namespace warmroute
