// The index against naive models of an engine's cache, on seeded random work.

#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "support/indexed_fleet.h"

namespace warmroute {
namespace {

constexpr uint32_t kBlockTokens = 16;
// Enough to crowd the runs of popular prefixes.
constexpr size_t kEngines = 24;

// Prompts that branch from each other at any depth, and span several of the tree's runs.
std::vector<TokenList> related_prompts(std::mt19937& random) {
  std::vector<TokenList> prompts = {{}};
  while (prompts.size() < 24) {
    TokenList prompt = prompts[random() % prompts.size()];
    if (random() % 2 == 0) prompt.resize(random() % (prompt.size() + 1));
    prompts.push_back(prompt + tokens_from(random() % 1'000'000, kBlockTokens + random() % 1100));
  }
  prompts.erase(prompts.begin());
  return prompts;
}

// Copies of each name, by tier.
using NaiveCache = std::map<uint64_t, std::array<int, 2>>;

uint32_t leading_tokens(const std::vector<uint64_t>& names, auto is_held) {
  return (std::ranges::find_if_not(names, is_held) - names.begin()) * kBlockTokens;
}

class EventModel {
 public:
  explicit EventModel(uint32_t seed) : random_(seed) {}

  void change_something() {
    size_t engine = random_() % (random_() % 2 == 0 ? 2 : kEngines);
    const TokenList& prompt = prompts_[random_() % (random_() % 2 == 0 ? 2 : prompts_.size())];
    std::vector<uint64_t> names = IndexedFleet::names_of(prompt);
    size_t start = random_() % 3 == 0 ? 0 : random_() % names.size();
    names.resize(start + 1 + random_() % (names.size() - start));
    auto some = std::span(names).subspan(start);
    size_t tier = random_() % 4 == 0 ? 1 : 0;
    NaiveCache& cache = caches_[engine];
    if (uint32_t choice = random_() % 100; choice == 0) {
      cache.clear();
      kv_.index->clear(kv_.engine(engine));
    } else if (choice < 55) {
      for (uint64_t name : some) remove(cache, name, tier);
      kv_.index->remove(kv_.engine(engine), some, static_cast<Tier>(tier));
    } else if (can_store(cache, names, start, tier)) {
      for (uint64_t name : some) ++cache[name][tier];
      TokenList stored(prompt.begin(), prompt.begin() + names.size() * kBlockTokens);
      kv_.announce(engine, stored, {.tier = static_cast<Tier>(tier)}, start);
    }
  }

  void check() {
    const TokenList& prompt = prompts_[random_() % prompts_.size()];
    std::vector<uint64_t> names = IndexedFleet::names_of(prompt);
    std::vector<uint32_t> matched = kv_.matched(prompt);
    for (size_t engine = 0; engine < kEngines; ++engine) {
      const NaiveCache& cache = caches_[engine];
      auto anywhere = [&](uint64_t name) { return cache.contains(name); };
      auto on_gpu = [&](uint64_t name) { return anywhere(name) && cache.at(name)[0] > 0; };
      ASSERT_EQ(matched[engine], leading_tokens(names, anywhere));
      ASSERT_EQ(kv_.details[engine].gpu_tokens, leading_tokens(names, on_gpu));
    }
    size_t engine = random_() % kEngines;
    ASSERT_EQ(
        kv_.index->blocks_held(kv_.engine(engine)).gpu,
        std::ranges::count_if(caches_[engine], [](auto& entry) { return entry.second[0] > 0; }));
  }

 private:
  static void remove(NaiveCache& cache, uint64_t name, size_t tier) {
    auto found = cache.find(name);
    if (found == cache.end() || found->second[tier] == 0) return;
    if (--found->second[tier] == 0 && found->second[1 - tier] == 0) cache.erase(found);
  }

  // An engine holds the parent of what it stores, and few copies of any block.
  static bool can_store(const NaiveCache& cache, std::span<const uint64_t> names, size_t start,
                        size_t tier) {
    if (start > 0 && !cache.contains(names[start - 1])) return false;
    return std::ranges::none_of(names.subspan(start), [&](uint64_t name) {
      return cache.contains(name) && cache.at(name)[tier] >= 3;
    });
  }

  std::mt19937 random_;
  std::vector<TokenList> prompts_ = related_prompts(random_);
  IndexedFleet kv_{engine_specs(kEngines)};
  std::array<NaiveCache, kEngines> caches_;
};

TEST(IndexModel, AgreesWithANaiveCacheUnderRandomEvents) {
  for (uint32_t seed = 1; seed <= 3; ++seed) {
    EventModel model(seed);
    for (int step = 0; step < 1000; ++step) {
      model.change_something();
      ASSERT_NO_FATAL_FAILURE(model.check()) << "seed " << seed << ", step " << step;
    }
  }
}

TEST(IndexModel, EstimatesAgreeWithANaiveLru) {
  constexpr size_t kCapacity = 300;
  std::mt19937 random(1);
  std::vector<TokenList> prompts = related_prompts(random);
  IndexedFleet kv(engine_specs(1), {.default_capacity_tokens = kCapacity * kBlockTokens});
  std::map<uint64_t, uint64_t> last_use;
  std::map<uint64_t, uint64_t> by_use;
  for (uint64_t step = 0, clock = 0; step < 1000; ++step) {
    const TokenList& prompt = prompts[random() % prompts.size()];
    std::vector<uint64_t> names = IndexedFleet::names_of(prompt);
    auto is_held = [&](uint64_t name) { return last_use.contains(name); };
    ASSERT_EQ(kv.matched(prompt)[0], leading_tokens(names, is_held)) << step;
    kv.send(0, prompt);
    if (prompt.size() > kCapacity * kBlockTokens) continue;
    for (auto name = names.rbegin(); name != names.rend(); ++name) {
      by_use.erase(last_use[*name]);
      by_use[last_use[*name] = ++clock] = *name;
    }
    while (by_use.size() > kCapacity) last_use.erase(by_use.extract(by_use.begin()).mapped());
  }
}

TEST(IndexModel, ReadersSeeASteadyEngineWhileOthersChurn) {
  IndexedFleet kv(engine_specs(3));
  const TokenList prompt = tokens_from(1, 3200);
  kv.announce(0, prompt);
  kv.index->set_events_live(kv.engine(1), true);
  std::shared_ptr<Engine> leaving = kv.fleet.snapshot()->members[2].engine;
  std::atomic<int> wrong = 0;
  auto read = [&] {
    std::vector<uint32_t> matched;
    std::vector<MatchDetail> details;
    for (int i = 0; i < 1500; ++i) {
      TimePoint now = TimePoint() + std::chrono::seconds(i);
      SharedPromptKeys keys = kv.keys(prompt);
      kv.index->look_up(*keys, now, matched, details);
      kv.index->remember(keys, i % 2 == 0 ? kv.engine(1) : *leaving, {}, now);
      kv.index->confirm(keys, kv.engine(1), 0, 160, {});
      wrong += matched[0] == 3200 ? 0 : 1;
    }
  };
  std::thread readers[] = {std::thread(read), std::thread(read)};
  for (int i = 0; i < 300; ++i) {
    kv.announce(1, prompt);
    kv.index->remove(kv.engine(1), IndexedFleet::names_of(prompt));
    if (i % 7 == 0) kv.index->clear(kv.engine(1));
    if (i % 10 == 0) kv.fleet.set_membership({engine_specs(2 + i / 10 % 2)});
  }
  for (std::thread& reader : readers) reader.join();
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace warmroute
