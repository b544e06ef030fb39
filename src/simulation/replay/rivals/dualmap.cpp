// DualMap (arXiv 2602.06502): two hashes of a prompt's start give two engines. It takes the better
// cached, unless the hits are equal or that engine could not prefill its queue within the target:
// then the lighter. A start with more than 2/engines of the traffic is hashed with one block more,
// until it has under 1/engines. If both engines are overloaded, their queued requests move to their
// own other engines, the largest gain first, where they then meet the target.
//
// A request can move only while it is at the router, so each engine is sent enough to stay busy
// and the rest of its queue waits here, in order.

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "cache_index/prompt_keys.h"
#include "simulation/replay/rivals/rival.h"

namespace warmroute::replay {
namespace {

constexpr double kTargetTokens = 5 * kAssumedPrefillRate;
constexpr double kBusyTokens = 2 * 8192;
constexpr size_t kWindowPerEngine = 50;

// Finds the start of a prompt that stands for it, from the traffic of late.
class PrefixKeys {
 public:
  uint64_t key_of(const std::vector<uint64_t>& blocks, size_t engines) {
    std::vector<uint64_t>& counted = window_.emplace_back();
    for (uint64_t block : blocks) {
      counted.push_back(block);
      const size_t count = ++counts_[block];
      if (count > std::max<size_t>(1, 2 * window_.size() / engines)) hot_.insert(block);
      if (count * engines < window_.size()) hot_.erase(block);
      if (!hot_.contains(block)) break;
    }
    // A prompt with no block beyond what is hot has nothing to keep together.
    const bool has_key = !counted.empty() && !hot_.contains(counted.back());
    const uint64_t key = has_key ? counted.back() : ++keyless_;
    if (window_.size() > kWindowPerEngine * engines) {
      for (uint64_t block : window_.front()) --counts_[block];
      window_.pop_front();
    }
    return key;
  }

 private:
  std::deque<std::vector<uint64_t>> window_;
  std::unordered_map<uint64_t, size_t> counts_;
  std::unordered_set<uint64_t> hot_;
  uint64_t keyless_ = 0;
};

class DualMap : public Rival {
 public:
  using Rival::Rival;

  Decision choose(const RequestFacts& facts, const Candidates& candidates,
                  TimePoint /*now*/) override {
    return release(assign(facts, candidates));
  }

  Decision choose_or_hold(const RequestFacts& facts, const Candidates& candidates,
                          Duration /*waited*/, TimePoint /*now*/) override {
    const uint64_t number = assign(facts, candidates);
    if (queued(*candidates[waiting_.at(number).engine].engine) >= kBusyTokens) {
      return {.kind = Decision::Kind::hold};
    }
    return release(number);
  }

 private:
  struct Waiting {
    const RequestFacts* facts;
    size_t engine;
    size_t other;
    double tokens;
  };

  // Gives the request's number in `waiting_`.
  uint64_t assign(const RequestFacts& facts, const Candidates& candidates) {
    const auto [known, is_new] = numbers_.try_emplace(&facts, arrivals_);
    if (!is_new) return known->second;
    const size_t count = candidates.size();
    held_tokens_.resize(count);
    const uint64_t key = keys_.key_of(facts.blocks->chains.front().hashes, count);
    size_t first = chain_hash(chain_hash(key, 1), 1) % count;
    size_t second = chain_hash(chain_hash(key, 2), 2) % count;
    if (second == first) second = (first + 1) % count;

    auto hit = [&](size_t i) { return facts.matched_on(*candidates[i].engine); };
    auto load = [&](size_t i) { return queued(*candidates[i].engine) + held_tokens_[i]; };
    if (std::min(load(first), load(second)) > kTargetTokens) {
      relieve(first, candidates);
      relieve(second, candidates);
    }
    if (hit(second) > hit(first)) std::swap(first, second);
    const bool by_load = hit(first) == hit(second) || load(first) > kTargetTokens;
    if (by_load && load(second) < load(first)) std::swap(first, second);
    const double tokens = uncached(facts, *candidates[first].engine);
    held_tokens_[first] += tokens;
    waiting_[arrivals_] = {&facts, first, second, tokens};
    return arrivals_++;
  }

  void relieve(size_t engine, const Candidates& candidates) {
    while (queued(*candidates[engine].engine) + held_tokens_[engine] > kTargetTokens) {
      Waiting* best = nullptr;
      double best_gain = 0;
      double here = queued(*candidates[engine].engine);
      for (auto& [number, request] : waiting_) {
        if (request.engine != engine) continue;
        here += request.tokens;
        const Engine& other = *candidates[request.other].engine;
        const double there =
            queued(other) + held_tokens_[request.other] + uncached(*request.facts, other);
        if (there > kTargetTokens || here - there <= best_gain) continue;
        best = &request;
        best_gain = here - there;
      }
      if (best == nullptr) return;
      held_tokens_[engine] -= best->tokens;
      std::swap(best->engine, best->other);
      best->tokens = uncached(*best->facts, *candidates[best->engine].engine);
      held_tokens_[best->engine] += best->tokens;
    }
  }

  Decision release(uint64_t number) {
    const Waiting request = waiting_.extract(number).mapped();
    numbers_.erase(request.facts);
    held_tokens_[request.engine] -= request.tokens;
    return {.engine = request.engine};
  }

  PrefixKeys keys_;
  std::unordered_map<const RequestFacts*, uint64_t> numbers_;
  std::map<uint64_t, Waiting> waiting_;
  std::vector<double> held_tokens_;  // by candidate
  uint64_t arrivals_ = 0;
};

}  // namespace

std::unique_ptr<Policy> make_dualmap(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<DualMap>(context);
}

}  // namespace warmroute::replay
