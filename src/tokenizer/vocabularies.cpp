#include "tokenizer/vocabularies.h"

#include <fmt/core.h>
#include <algorithm>

#include "lib/base/heap.h"

namespace warmroute {
namespace {

// The library does not say what it takes, so these come from measurements. See docs/memory.md.
struct Footprint {
  size_t parsing;
  size_t kept;
};

Footprint footprint_of(const TokenizerFiles& files) {
  constexpr size_t kWordCacheBytes = 4 << 20;
  const auto view = JsonView::parse(files.tokenizer);
  const JsonValue model = view ? (*view)["model"] : JsonValue();
  // Unigram lists its pieces, and the library builds a trie with a table in each node.
  const bool is_unigram = model["vocab"].is_array();
  // The number of values says more than the size, which depends on the indentation.
  const size_t values = std::ranges::count(files.tokenizer, ',');
  return {kWordCacheBytes + values * (is_unigram ? 700 : 300),
          kWordCacheBytes + values * (is_unigram ? 550 : 75)};
}

}  // namespace

struct Vocabularies::Vocabulary {
  std::shared_ptr<Vocabularies> owner;
  MemoryBudget::Charge charge;
  std::shared_ptr<const LocalTokenizer> first;  // the tokenizer that it was parsed for
};

Result<std::shared_ptr<const LocalTokenizer>> Vocabularies::load(const TokenizerFiles& files,
                                                                 std::string_view forced_template) {
  const uint64_t key = LocalTokenizer::vocabulary_key(files);
  std::lock_guard lock(mutex_);
  std::erase_if(by_key_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<const Vocabulary> vocabulary = by_key_[key].lock();
  MemoryBudget::Charge charge(&budget_);
  const Footprint footprint = vocabulary ? Footprint{} : footprint_of(files);
  if (!charge.resize(footprint.parsing)) {
    return fail(
        fmt::format("it needs {} MiB to load, and --tokenizers-max-memory or "
                    "--memory-limit leaves too little",
                    footprint.parsing >> 20));
  }
  auto loaded = LocalTokenizer::load(files, forced_template, cache_,
                                     vocabulary ? vocabulary->first.get() : nullptr);
  return_free_memory();
  if (!loaded) return loaded;
  if (!vocabulary) {
    charge.resize(footprint.kept);
    vocabulary = std::make_shared<Vocabulary>(shared_from_this(), std::move(charge), *loaded);
    by_key_[key] = vocabulary;
  }
  auto both = std::make_shared<std::pair<decltype(vocabulary), decltype(vocabulary->first)>>(
      vocabulary, *loaded);
  return std::shared_ptr<const LocalTokenizer>(both, loaded->get());
}

}  // namespace warmroute
