#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string>

#include "tokenizer/engine_tokenizer.h"
#include "tokenizer/slot.h"

namespace warmroute {

struct TokenizeCounters {
  TokenizeCounters();

  Counter local, from_engine, timed_out, failed;
  Counter matches, mismatches, inconclusive_checks;
  Counter new_bytes;
  Histogram seconds;
};

// Tokenizes one model's prompts: locally while the ids agree with the engine's, else by the engine.
class ModelTokenizer {
 public:
  struct Answer {
    PromptTokens tokens;
    bool due_for_check = false;
  };

  ModelTokenizer(std::string name, std::shared_ptr<TokenizerSlot> slot, std::string engine_key,
                 size_t check_every);

  // Any loop.
  Task<Answer> encode(Request request, TokenizeCall call, bool may_check);
  // Compares `ours` with the engine's ids, and stops using the tokenizer if they differ.
  Task<> check(Request request, SharedTokens ours, TokenizeCall call);

  const std::string& name() const { return name_; }
  const std::shared_ptr<TokenizerSlot>& slot() const { return slot_; }
  const TokenizeCounters& counters() const { return counters_; }
  TokenizerStatus status() const;

 private:
  bool is_due_for_check(bool is_chat);

  const std::string name_;
  const std::shared_ptr<TokenizerSlot> slot_;
  const size_t check_every_;
  EngineTokenizer engine_;
  TokenizeCounters counters_;
  std::atomic<bool> distrusted_ = false;
  std::atomic<bool> quick_enough_for_a_loop_ = true;
  // Texts and chats count separately, because a text does not test the template.
  std::array<std::atomic<size_t>, 2> checkable_requests_{};
  std::array<std::atomic<size_t>, 2> passed_checks_{};
};

}  // namespace warmroute
