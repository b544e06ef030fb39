#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "lib/async/mailbox.h"
#include "lib/telemetry/metrics.h"
#include "tokenizer/loader.h"
#include "tokenizer/tokenizers.h"

namespace warmroute {

// The one load of a recipe, which all its models and their requests share.
class TokenizerSlot {
 public:
  explicit TokenizerSlot(TokenizerRecipe recipe);

  // Control loop. Tries with back-off, until it succeeds or the slot is retired. The model's name
  // is for the log.
  Task<> keep_loading(TokenizerLoader& loader, std::string model);
  void retire() { retired_.cancel(); }

  // Any loop. Waits only for the first read from disk: the engine is quicker than a download or a
  // retry. Null if there is no tokenizer now.
  Task<std::shared_ptr<const LocalTokenizer>> tokenizer(TimePoint deadline,
                                                        Cancellation& cancellation);

  // Any thread.
  bool is_needless() const { return is_needless_; }
  const TokenizerRecipe& recipe() const { return recipe_; }
  TokenizerStatus status() const;  // with no model
  const Counter& failures() const { return failures_; }

 private:
  void publish(std::string_view source, std::string detail,
               std::shared_ptr<const LocalTokenizer> tokenizer = nullptr);

  const TokenizerRecipe recipe_;
  Cancellation retired_;
  Counter failures_;
  std::atomic<bool> is_needless_ = false;

  mutable std::mutex mutex_;
  TokenizerStatus status_{.source = "loading"};
  std::shared_ptr<const LocalTokenizer> tokenizer_;
  bool worth_waiting_ = true;
  std::vector<Mailbox<std::shared_ptr<const LocalTokenizer>>::Sender> waiters_;
};

}  // namespace warmroute
