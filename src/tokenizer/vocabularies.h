#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "lib/base/memory_budget.h"
#include "tokenizer/local_tokenizer.h"

namespace warmroute {

// Parses tokenizers within a budget. A vocabulary is nearly all of a tokenizer's memory, so those
// with equal ones share it. Any thread. It must be held by a shared_ptr, as its tokenizers hold it.
class Vocabularies : public std::enable_shared_from_this<Vocabularies> {
 public:
  Vocabularies(TurnCache cache, size_t max_bytes)
      : cache_(std::move(cache)), budget_(max_bytes, /*spares_a_quarter=*/false) {}

  // Blocks, also while another is parsed: parsing takes several times the memory that is kept.
  Result<std::shared_ptr<const LocalTokenizer>> load(const TokenizerFiles& files,
                                                     std::string_view forced_template);
  MemoryBudget& budget() { return budget_; }

 private:
  struct Vocabulary;

  const TurnCache cache_;
  MemoryBudget budget_;
  std::mutex mutex_;
  std::map<uint64_t, std::weak_ptr<const Vocabulary>> by_key_;
};

}  // namespace warmroute
