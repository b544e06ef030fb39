// DualMap (arXiv 2602.06502): two hashes of a prompt's prefix give two engines. It takes the better
// cached, unless the hits are equal or that engine could not prefill its queue within the target:
// then the lighter. A prefix with more than 2/engines of the traffic is hashed with one block more,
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

// Chooses the prefix by which a prompt is hashed, from recent traffic.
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

  // A request is assigned to an engine as it arrives, and again if that engine drops out.
  void sync(const Query& query) override {
    const auto known = numbers_.find(&query.facts);
    if (known != numbers_.end()) {
      if (query.candidates.index_of(waiting_.at(known->second).engine->slot)) return;
      release(query.facts);
    }
    assign(query.facts, query.candidates);
  }

  Decision choose(const Query& query) const override {
    const Engine& engine = *waiting_.at(numbers_.at(&query.facts)).engine;
    return {.engine = *query.candidates.index_of(engine.slot),
            .room_at = queued(engine) >= kBusyTokens ? kNever : query.now};
  }

  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    release(query.facts);
    return Rival::commit(query, decision);
  }

 private:
  struct Waiting {
    const RequestFacts* facts;
    const Engine* engine;
    const Engine* other;
    double tokens;
  };

  double load(const Engine* engine) { return queued(*engine) + held_tokens_[engine]; }

  void assign(const RequestFacts& facts, const Candidates& candidates) {
    const size_t count = candidates.size();
    const uint64_t key = keys_.key_of(facts.blocks->chains.front().hashes, count);
    const size_t one = chain_hash(chain_hash(key, 1), 1) % count;
    const size_t two = chain_hash(chain_hash(key, 2), 2) % count;
    const Engine* first = candidates[one].engine.get();
    const Engine* second = candidates[two == one ? (one + 1) % count : two].engine.get();

    auto hit = [&](const Engine* engine) { return facts.matched_on(*engine); };
    if (std::min(load(first), load(second)) > kTargetTokens) {
      relieve(first);
      relieve(second);
    }
    if (hit(second) > hit(first)) std::swap(first, second);
    const bool by_load = hit(first) == hit(second) || load(first) > kTargetTokens;
    if (by_load && load(second) < load(first)) std::swap(first, second);
    const double tokens = uncached(facts, *first);
    held_tokens_[first] += tokens;
    waiting_[arrivals_] = {&facts, first, second, tokens};
    numbers_[&facts] = arrivals_++;
  }

  void relieve(const Engine* engine) {
    while (load(engine) > kTargetTokens) {
      Waiting* best = nullptr;
      double best_gain = 0;
      double here = queued(*engine);
      for (auto& [number, request] : waiting_) {
        if (request.engine != engine) continue;
        here += request.tokens;
        const double there = load(request.other) + uncached(*request.facts, *request.other);
        if (there > kTargetTokens || here - there <= best_gain) continue;
        best = &request;
        best_gain = here - there;
      }
      if (best == nullptr) return;
      held_tokens_[engine] -= best->tokens;
      std::swap(best->engine, best->other);
      best->tokens = uncached(*best->facts, *best->engine);
      held_tokens_[best->engine] += best->tokens;
    }
  }

  void release(const RequestFacts& facts) {
    const Waiting request = waiting_.extract(numbers_.extract(&facts).mapped()).mapped();
    held_tokens_[request.engine] -= request.tokens;
  }

  PrefixKeys keys_;
  std::unordered_map<const RequestFacts*, uint64_t> numbers_;
  std::map<uint64_t, Waiting> waiting_;  // in the order of arrival
  std::unordered_map<const Engine*, double> held_tokens_;
  uint64_t arrivals_ = 0;
};

}  // namespace

std::unique_ptr<Policy> make_dualmap(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<DualMap>(context);
}

}  // namespace warmroute::replay
