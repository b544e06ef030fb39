#pragma once

#include <memory>
#include <vector>

#include "placement/auto/conversations.h"
#include "placement/auto/transfer_time.h"

namespace warmroute::automatic {

// What has been learnt of a pool.
struct LearnedModel {
  explicit LearnedModel(const Tuning& chosen) : tuning(chosen) {}
  LearnedModel(const LearnedModel&) = delete;

  const Tuning tuning;
  Timing timing{tuning};
  TransferTime transfer{tuning};
  Conversations conversations{tuning};
  AnswerForecast answers;
  AdapterShares adapter_shares;
  double tokens_per_guess = 1;  // corrects the length of a prompt that was not tokenized
  double prompt_tokens = 0;     // the recent mean
  double request_s = 1;         // likewise, from sending to the end
  // The price of a request that misses its goal, as a multiple of the first-token goal.
  double miss_price = tuning.least_price;
  // Scales what a prefill costs later requests, if it runs on a prefill engine. Those engines
  // should be well used, but have no queue.
  double split_price = tuning.least_split_price;
  PromptMemory prompts;                                  // of all the requests in flight
  std::vector<std::shared_ptr<EngineEstimate>> engines;  // by slot; may be null
  uint32_t engine_count = 0;
  double default_capacity_tokens = 1;
  double turnover = 0;  // the sum over the engines

  // What the operator has asked for, with the rest filled in.
  Goal goal(const LatencyGoal& asked = {}) const;
  bool needs_more_engines(uint64_t adapter) const;
  void adjust_split_price(double busy_share);
  void count_turnover(EngineEstimate& engine, double prefill_tokens);
};

}  // namespace warmroute::automatic
