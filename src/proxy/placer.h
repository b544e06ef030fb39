#pragma once

#include <memory>
#include <string_view>

#include "lib/async/task.h"
#include "placement/plan.h"
#include "placement/table.h"
#include "proxy/call.h"
#include "proxy/routing_table.h"
#include "tokenizer/tokenizers.h"

namespace warmroute {

class DecisionWatcher;
struct DecisionResult;

// The one way to a policy, for every route, every kind of body and every retry.
class Placer {
 public:
  Placer(Traffic& traffic, Tokenizers& tokenizers, const PolicyEntry& policy, PolicyContext context,
         const QueueSettings& queue);

  // These are for the control loop. A new policy starts afresh, but for the indexes; the
  // requests that the old one holds are still its to place.
  void follow(const SharedSnapshot& snapshot);
  void set_policy(const PolicyEntry& policy, PolicySettings settings, const QueueSettings& queue);
  bool needs_tokens(const PolicyEntry& policy) const;

  // Before serving begins.
  void set_watcher(DecisionWatcher& watcher) { watcher_ = &watcher; }

  const RoutingTables& tables() const { return tables_; }

  // Any loop. Learns what the policy needs to know of the request, then chooses among the engines
  // that have not failed it. `stage` asks for a whole plan, or for one leg again. The policy
  // may keep a first attempt waiting.
  Task<Result<Plan, ApiError>> place(Call& call, Stage stage);
  // Any loop. What `place` would do with a new call, which changes no later decision. The result's
  // engines are the decision trace's.
  Task<Result<DecisionResult, ApiError>> dry_run(Call& call, DecisionTrace& trace);

  // Any thread.
  void write_metrics(MetricsWriter& out) const;

 private:
  void publish(const SharedSnapshot& snapshot, bool keeps_schedulers);
  Task<Result<Plan, ApiError>> decide(Call& call, Stage stage, DecisionTrace* trace);
  Task<Result<Plan, ApiError>> decide_watched(Call& call, Stage stage);
  Task<> describe(Call& call, const RoutingTable& table, const ModelRoute& route,
                  bool will_be_sent);

  Traffic& traffic_;
  Tokenizers& tokenizers_;
  const PolicyEntry* policy_;
  PolicyContext context_;
  QueueSettings queue_;
  RoutingTables tables_;
  DecisionWatcher* watcher_ = nullptr;
};

}  // namespace warmroute
