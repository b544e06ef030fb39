#include "placement/auto/conversations.h"

#include <algorithm>

namespace warmroute::automatic {
namespace {

constexpr size_t kMostRests = 1 << 15;

// The time that the engine takes to fill its memory with prompts like this one.
double fill_s(const RequestEstimate& request, const EngineEstimate& engine, const Rates& rates) {
  return rates.prefill_s(request.prefill(0)) * engine.capacity_tokens / request.prompt_tokens;
}

double counted_tokens(const EngineEstimate& engine) {
  return engine.memory_tokens() + engine.prompts.all_tokens() - engine.prompts.running_tokens();
}

}  // namespace

// A share of the memory is worth the same share of the engine's time. So keeping all of the memory
// for a while costs that while, and saves the time of filling it again.
bool Conversations::is_worth_keeping(const RequestEstimate& request, const EngineEstimate& engine,
                                     const Rates& rates) const {
  if (request.checkpoints.empty() || request.answer.tokens == 0 ||
      request.prompt_tokens < tuning_.least_kept_share * engine.capacity_tokens) {
    return false;
  }
  const double returns = turns_.return_share(request.answer.kind);
  const double kept_s = turns_.gap_s() * std::lerp(tuning_.rest_gaps, 1.0, returns);
  return returns * fill_s(request, engine, rates) > tuning_.keep_ratio * kept_s;
}

Conversations::Admission Conversations::admission(const RequestEstimate& request,
                                                  double cached_tokens,
                                                  const EngineEstimate& engine, const Rates& rates,
                                                  TimePoint now) const {
  // It does not wait for conversations that are less urgent.
  if (engine.conversations.empty() || *engine.conversations.rbegin() > request.priority) return {};
  const bool stays = request.earlier && request.earlier->engine == engine.slot &&

                     cached_tokens >= tuning_.stay_share * request.earlier->tokens;
  const double excess = counted_tokens(engine) + request.prompt_tokens + request.answer.tokens -
                        tuning_.admit_memory * engine.capacity_tokens;
  if (stays || excess <= 0 || !is_worth_keeping(request, engine, rates)) return {};
  if (excess <= engine.prompts.shared_with_any(request.checkpoints)) return {};
  // The pause shrinks by a second each second, while the wait grows.
  const double wait_s =
      std::min((pause_s(now) - request.waited_s) / 2, tuning_.longest_pause_s - request.waited_s);
  return {true, request.may_be_delayed ? std::max(wait_s, 0.0) : 0};
}

void Conversations::count_rotation(double prefill_s, uint32_t engines, TimePoint now) {
  const double debt_s = pause_s(now) + prefill_s / (tuning_.rotation_share * engines);
  paid_off_at_ = now + from_seconds(std::min(debt_s, 2 * tuning_.longest_pause_s));
}

bool Conversations::begin(const RequestEstimate& request, EngineEstimate& engine,
                          const Rates& rates, TimePoint now) {
  if (request.earlier) {
    end_rest(request.earlier->key);
    const double gap_s = to_seconds(now - request.earlier->ended_at) - request.waited_s;
    if (gap_s >= 0 && gap_s < fill_s(request, engine, rates))
      turns_.count_return(*request.earlier, gap_s, tuning_);
  }
  if (!request.is_tokenized) make_room(request, engine);
  if (!is_worth_keeping(request, engine, rates)) return false;
  engine.conversations.insert(request.priority);
  return true;
}

void Conversations::end(const RequestEstimate& request, bool is_kept,
                        const std::shared_ptr<EngineEstimate>& engine, uint32_t answer_tokens,
                        TimePoint now) {
  const bool is_turn = answer_tokens > 0 && !request.checkpoints.empty();
  const uint64_t key = is_turn ? request.checkpoints.back().hash : 0;

  if (is_turn) {
    turns_.add({.key = key,

                .ended_at = now,
                .tokens = static_cast<uint32_t>(request.prompt_tokens),
                .answer_tokens = answer_tokens,
                .engine = engine->slot,
                .kind = static_cast<uint8_t>(request.answer.kind)});
    turns_.count_end(request.answer.kind, tuning_);
  }
  if (!is_kept) return;
  if (!is_turn || rests_.size() == kMostRests) {
    engine->conversations.erase(engine->conversations.find(request.priority));
    return;
  }
  end_rest(key);
  const Rest& rest = rests_.emplace_back(engine, request.priority, request.checkpoints,
                                         request.prompt_tokens + answer_tokens, now);
  rest_by_key_[key] = std::prev(rests_.end());
  engine->prompts.add(rest.checkpoints, rest.tokens, PromptMemory::State::resting);
}

void Conversations::expire(TimePoint now) {
  const TimePoint oldest = now - from_seconds(tuning_.rest_gaps * turns_.gap_s());
  while (!rests_.empty() && rests_.front().since < oldest) {
    end_rest(rests_.front().checkpoints.back().hash);
  }
}

// The engine evicts the conversations that have rested longest. An index of text never shows that.
void Conversations::make_room(const RequestEstimate& request, const EngineEstimate& engine) {
  auto lacks_room = [&] {
    const double counted = counted_tokens(engine) + request.prompt_tokens;
    return engine.prompts.all_tokens() > engine.prompts.running_tokens() &&
           counted > engine.capacity_tokens &&
           counted - engine.prompts.shared_with_any(request.checkpoints) > engine.capacity_tokens;
  };
  for (auto rest = rests_.begin(); rest != rests_.end() && lacks_room();) {
    const Rest& oldest = *rest++;
    if (oldest.engine.get() != &engine) continue;
    turns_.mark_evicted(oldest.checkpoints.back().hash);
    end_rest(oldest.checkpoints.back().hash);
  }
}

void Conversations::end_rest(uint64_t key) {
  const auto found = rest_by_key_.extract(key);
  if (!found) return;
  const Rest& rest = *found.mapped();
  rest.engine->prompts.remove(rest.checkpoints, rest.tokens, PromptMemory::State::resting);
  rest.engine->conversations.erase(rest.engine->conversations.find(rest.priority));
  rests_.erase(found.mapped());
}

}  // namespace warmroute::automatic
