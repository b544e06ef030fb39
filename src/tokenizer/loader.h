#pragma once

#include <functional>
#include <memory>
#include <string>

#include "lib/async/worker_pool.h"
#include "tokenizer/hub.h"
#include "tokenizer/local_tokenizer.h"
#include "tokenizer/recipe.h"
#include "tokenizer/vocabularies.h"

namespace warmroute {

struct LoadedTokenizer {
  std::shared_ptr<const LocalTokenizer> tokenizer;  // null if the model has no use for one
  std::string_view source;                          // "folder", "cache" or "hub"
  std::string place;
  std::string passed_over;  // why the sources before this one failed
};

// Finds and parses tokenizers without blocking its loop, and keeps their number within a limit.
class TokenizerLoader {
 public:
  // With `skips_encoders`, a model that caches no prefixes gets no tokenizer.
  TokenizerLoader(TurnCache cache, const TokenizerSettings& settings, bool skips_encoders);

  MemoryBudget& budget() const { return vocabularies_->budget(); }

  // Tries the recipe's sources in order. `before_download` is called once the disk has failed. The
  // error gives each source's cause.
  Task<Result<LoadedTokenizer>> load(TokenizerRecipe recipe, std::function<void()> before_download,
                                     Cancellation& cancellation);

  // Whether `max_loaded` tokenizers are alive.
  bool is_full() const { return static_cast<size_t>(places_.use_count()) > max_loaded_; }

  // Lets go of something on a worker, since freeing a tokenizer takes a while.
  void discard(std::shared_ptr<const void> garbage);

 private:
  struct Found;
  static Found search_disk(const std::string& source);
  Task<Result<Found>> find(std::string source, const std::function<void()>& before_download,
                           Cancellation& cancellation);
  Task<Result<>> download(Found& found, Cancellation& cancellation);
  Task<Result<LoadedTokenizer>> parse(Found found, std::string template_file,
                                      Cancellation& cancellation);
  std::string full_message() const;

  std::shared_ptr<Vocabularies> vocabularies_;
  bool skips_encoders_;
  size_t max_loaded_;
  // Each living tokenizer holds a reference, so the count follows them to any thread.
  std::shared_ptr<bool> places_ = std::make_shared<bool>();
  size_t downloads_ = 0;
  WorkerPool workers_;
};

}  // namespace warmroute
