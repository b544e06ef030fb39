#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "tokenizer/engine_tokenizer.h"
#include "tokenizer/slot.h"
#include "tokenizer/trust.h"

namespace warmroute {

struct TokenizeCounters {
  TokenizeCounters();

  Counter local, from_engine, timed_out, failed, no_memory;
  Counter matches, mismatches, inconclusive_checks;
  Counter new_bytes;
  Histogram seconds;
};

// Tokenizes one model's prompts: locally while the ids agree with the engine's, else by the engine.
class ModelTokenizer {
 public:
  // One side of a comparison.
  struct Known {
    SharedTokens ids;
    bool is_from_engine = false;
  };
  struct Answer {
    PromptTokens tokens;
    std::optional<Known> check;  // if one is due
  };

  ModelTokenizer(std::string name, std::shared_ptr<TokenizerSlot> slot, std::string engine_key,
                 size_t check_every);

  // Any loop.
  Task<Answer> encode(Request request, TokenizeCall call, bool may_check);
  // Finds the other side, and uses the tokenizer or stops using it by how the two compare.
  Task<> check(Request request, Known known, TokenizeCall call);

  const std::string& name() const { return name_; }
  const std::shared_ptr<TokenizerSlot>& slot() const { return slot_; }
  const TokenizeCounters& counters() const { return counters_; }
  TokenizerStatus status() const;

 private:
  void count_short_job(Duration taken);
  Task<> learn_folding(TokenizeCall call);
  // Whether `ids` came from a template that the engines do not use.
  bool is_approximate(const Prompt& prompt, const Tokens& ids, const TokenizeCall& call);

  const std::string name_;
  const std::shared_ptr<TokenizerSlot> slot_;

  EngineTokenizer engine_;
  TokenizeCounters counters_;
  TokenizerTrust trust_;
  // As LocalTokenizer has them. Without one, they are learnt from the engines.
  std::atomic<bool> is_harmony_ = false;
  std::atomic<bool> folds_system_ = false;
  std::atomic<bool> has_read_tokenizer_ = false;
  std::atomic<bool> has_asked_of_folding_ = false;
  std::atomic<bool> has_warned_of_harmony_ = false;
  // The short bodies that workers must tokenize quickly before a loop does so again.
  std::atomic<int> quick_jobs_owed_ = 0;
};

}  // namespace warmroute
