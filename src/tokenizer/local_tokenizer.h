#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "lib/base/memory_budget.h"
#include "lib/base/result.h"
#include "tokenizer/prompt.h"
#include "tokenizer/tokenizer_files.h"

struct ShimCache;
struct ShimTokenizer;

namespace warmroute {

inline constexpr bool kHasLocalTokenizers = WARMROUTE_HAS_SHIM;
inline constexpr const char* kNoLocalTokenizers =
    "this build was made without cargo, and has no tokenizers of its own";

inline constexpr std::string_view kNoMemoryToTokenize = "there is no memory to tokenize it";

// What one call may use. It fails if it needs more.
struct EncodeLimits {
  MemoryBudget::Charge* memory = nullptr;  // grows with the work
  size_t new_bytes = SIZE_MAX;             // to parse and to tokenize, together
};

// The messages and tokens of earlier turns, for all tokenizers together. Any thread.
class TurnCache {
 public:
  explicit TurnCache(size_t max_bytes);
  size_t bytes() const;
  // Blocks while it frees what no longer fits.
  void resize(size_t max_bytes) const;

 private:
  friend class LocalTokenizer;
  std::shared_ptr<ShimCache> cache_;
};

struct Encoded {
  Tokens ids;
  size_t new_bytes = 0;  // of text that was not in the cache
};

// A model's tokenizer and chat template. Every call is for any thread, and blocks.
class LocalTokenizer {
 public:
  // A `forced_template` that is not empty replaces the model's own. A `twin` has the same
  // vocabulary key, and its vocabulary is shared.
  static Result<std::shared_ptr<const LocalTokenizer>> load(const TokenizerFiles& files,
                                                            std::string_view forced_template,
                                                            const TurnCache& cache,
                                                            const LocalTokenizer* twin = nullptr);
  static uint64_t vocabulary_key(const TokenizerFiles& files);

  // For a text or a chat. These cut the prompt at its first media.
  Result<Encoded> encode(Prompt& prompt, EncodeLimits limits = {}) const;
  Result<std::string> render(Prompt& prompt) const;

  // See kLateSystemChat.
  bool folds_system() const { return folds_system_; }
  // vLLM renders such a model's chats with OpenAI's harmony library, and not with the template.
  bool is_harmony() const { return is_harmony_; }

 private:
  std::shared_ptr<ShimTokenizer> tokenizer_;
  bool folds_system_ = false;
  bool is_harmony_ = false;
};

}  // namespace warmroute
