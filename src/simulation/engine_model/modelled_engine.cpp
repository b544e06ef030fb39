#include "simulation/engine_model/modelled_engine.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace warmroute {
namespace {

template <class Sequences, class Sequence>
auto place_in_order(Sequences& sequences, const Sequence& sequence) {
  return std::upper_bound(
      sequences.begin(), sequences.end(), sequence, [](const Sequence& a, const Sequence& b) {
        return std::tie(a.request.priority, a.ready_at) < std::tie(b.request.priority, b.ready_at);
      });
}

}  // namespace

ModelledEngine::ModelledEngine(const EngineProfile& profile, ModelListener& listener)
    : profile_(profile),
      listener_(listener),
      memory_(profile.kv_capacity_tokens, profile.block_tokens) {}

bool ModelledEngine::add(ModelledRequest request, TimePoint now) {
  if (uint64_t{request.prompt_tokens} + request.output_tokens > profile_.kv_capacity_tokens) {
    return false;
  }
  const double delay_us = profile_.request_us + profile_.prompt_token_us * request.prompt_tokens;
  const Duration delay = from_seconds(delay_us * 1e-6 / profile_.speed);
  Sequence sequence{.request = std::move(request), .ready_at = now + delay};
  if (sequence.request.is_prefilled) {
    const uint32_t lacking = sequence.length() - match_of(sequence).blocks * profile_.block_tokens;
    if (!receiving_.empty())
      sequence.ready_at = std::max(sequence.ready_at, receiving_.back().ready_at);
    sequence.ready_at +=
        from_seconds((profile_.transfer_us + profile_.transfer_token_us * lacking) * 1e-6);
  }
  (sequence.request.is_prefilled ? receiving_ : arriving_).push_back(std::move(sequence));
  return true;
}

// The last token is always computed, since its logits are needed.
KvMemory::Match ModelledEngine::match_of(const Sequence& sequence) const {
  const std::span<const uint64_t> hashes = sequence.request.block_hashes;
  return memory_.match(hashes.first(
      std::min<size_t>(hashes.size(), (sequence.length() - 1) / profile_.block_tokens)));
}

void ModelledEngine::abort(uint64_t id) {
  auto has_id = [id](const Sequence& sequence) { return sequence.request.id == id; };
  std::erase_if(arriving_, has_id);
  std::erase_if(receiving_, has_id);
  std::erase_if(waiting_, has_id);
  if (auto found = std::ranges::find_if(running_, has_id); found != running_.end()) {
    release(*found);
    running_.erase(found);
  }
}

bool ModelledEngine::reset_cache(TimePoint now) {
  if (!running_.empty()) return false;
  memory_.clear();
  listener_.on_cleared(now);
  return true;
}

TimePoint ModelledEngine::next_event() const {
  auto first_of = [](const auto& line) { return line.empty() ? kNever : line.front().ready_at; };
  const TimePoint arrival = std::min(first_of(arriving_), first_of(receiving_));
  return std::max(paused_until_, step_ends_at_ == kNever ? arrival : step_ends_at_);
}

void ModelledEngine::advance(TimePoint now) {
  for (TimePoint due = next_event(); due <= now && due != kNever; due = next_event()) {
    if (step_ends_at_ != kNever) end_step(due);
    begin_step(due);
  }
}

double ModelledEngine::kv_usage() const {
  return static_cast<double>(memory_.used_tokens()) /
         static_cast<double>(profile_.kv_capacity_tokens);
}

void ModelledEngine::begin_step(TimePoint now) {
  for (std::deque<Sequence>* line : {&arriving_, &receiving_}) {
    for (; !line->empty() && line->front().ready_at <= now; line->pop_front())
      enqueue(std::move(line->front()));
  }
  StepWork work;
  for (bool has_room = continue_running(work, now); has_room;) has_room = admit_next(work, now);
  const bool idle = running_.empty() && waiting_.empty();
  step_ends_at_ = idle ? kNever : now + step_time(profile_, work);
}

void ModelledEngine::end_step(TimePoint now) {
  tokens_.clear();
  bool some_finished = false;
  for (Sequence& sequence : running_) {
    if (sequence.computed < sequence.length()) continue;
    if (++sequence.produced == 1) counters_.prompt_tokens += sequence.request.prompt_tokens;
    const bool last = sequence.produced >= sequence.request.output_tokens;
    tokens_.push_back({sequence.request.id, sequence.produced, sequence.cached_tokens, last,
                       sequence.loaded_adapter});
    if (last) release(sequence);
    some_finished |= last;
  }
  if (some_finished) {
    counters_.finished += std::erase_if(running_, [](const Sequence& sequence) {
      return sequence.produced >= sequence.request.output_tokens;
    });
  }
  counters_.generated_tokens += tokens_.size();
  if (!tokens_.empty()) listener_.on_tokens(tokens_, now);
}

// False if memory ran out, in which case nothing new starts in this step.
bool ModelledEngine::continue_running(StepWork& work, TimePoint now) {
  const uint64_t preemptions_before = counters_.preemptions;
  for (size_t i = 0; i < running_.size(); ++i) {
    const uint32_t tokens = next_chunk(running_[i], work);
    if (tokens == 0) break;
    while (i < running_.size() && memory_.available_tokens() < tokens) preempt_last();
    if (i < running_.size()) compute(running_[i], tokens, work, now);
  }
  return counters_.preemptions == preemptions_before;
}

bool ModelledEngine::admit_next(StepWork& work, TimePoint now) {
  if (running_.size() >= profile_.max_running) return false;
  // A request whose adapter has no slot is passed over.
  const auto first = std::ranges::find_if(waiting_, [this](const Sequence& sequence) {
    return has_slot_for(sequence.request.adapter);
  });
  if (first == waiting_.end()) return false;
  Sequence& next = *first;
  if (next_chunk(next, work) == 0) return false;

  const std::span<const uint64_t> hashes = next.request.block_hashes;
  const KvMemory::Match match = match_of(next);
  const uint32_t shared_tokens = (match.blocks - match.unpinned_blocks) * profile_.block_tokens;
  if (memory_.available_tokens() < next.length() - shared_tokens) return false;

  for (uint64_t hash : hashes.first(match.blocks)) memory_.pin(hash);
  next.pinned_blocks = match.blocks;
  next.computed = match.blocks * profile_.block_tokens;
  if (!std::exchange(next.was_scheduled, true)) {
    next.cached_tokens = next.computed;
    counters_.queried_tokens += next.request.prompt_tokens;
    counters_.hit_tokens += next.cached_tokens;
    if (next.request.is_prefilled) {
      allocate(next.length() - 1 - next.computed, now);
      next.computed = next.length() - 1;
    }
  }
  if (load_adapter(next.request.adapter)) {
    next.loaded_adapter = true;
    ++work.adapter_loads;
    ++counters_.adapter_loads;
  }
  Sequence& admitted = *running_.insert(place_in_order(running_, next), std::move(next));
  waiting_.erase(first);
  compute(admitted, next_chunk(admitted, work), work, now);
  return true;
}

bool ModelledEngine::is_running(uint64_t adapter) const {
  return std::ranges::any_of(running_, [adapter](const Sequence& sequence) {
    return sequence.request.adapter == adapter;
  });
}

bool ModelledEngine::has_slot_for(uint64_t adapter) const {
  if (adapter == 0 || profile_.adapter_slots == 0 || adapters_.size() < profile_.adapter_slots)
    return true;
  return std::ranges::any_of(
      adapters_, [&](uint64_t loaded) { return loaded == adapter || !is_running(loaded); });
}

// False if there was nothing to load.
bool ModelledEngine::load_adapter(uint64_t adapter) {
  if (adapter == 0 || profile_.adapter_slots == 0 || std::ranges::count(adapters_, adapter) > 0)
    return false;
  if (adapters_.size() == profile_.adapter_slots) {
    adapters_.erase(
        std::ranges::find_if(adapters_, [this](uint64_t loaded) { return !is_running(loaded); }));
  }
  adapters_.push_back(adapter);
  return true;
}

uint32_t ModelledEngine::next_chunk(const Sequence& sequence, const StepWork& work) const {
  return std::min(sequence.length() - sequence.computed,
                  profile_.step_tokens - work.prefill_tokens - work.decoding);
}

void ModelledEngine::allocate(uint32_t tokens, TimePoint now) {
  memory_.allocate(tokens, evicted_);
  if (!evicted_.empty()) {
    listener_.on_removed(evicted_, now);
    evicted_.clear();
  }
}

void ModelledEngine::compute(Sequence& sequence, uint32_t tokens, StepWork& work, TimePoint now) {
  allocate(tokens, now);
  if (sequence.produced > 0 && sequence.computed + 1 == sequence.length()) {
    ++work.decoding;
    work.context_tokens += sequence.length();
  } else {
    work.add_chunk(sequence.computed, tokens);
  }
  sequence.computed += tokens;
  if (sequence.pinned_blocks < sequence.request.block_hashes.size()) {
    store_full_blocks(sequence, now);
  }
}

// Announces each run of blocks that the memory did not hold yet.
void ModelledEngine::store_full_blocks(Sequence& sequence, TimePoint now) {
  const std::span<const uint64_t> hashes = sequence.request.block_hashes;
  const uint32_t end = std::min<size_t>(hashes.size(), sequence.computed / profile_.block_tokens);
  uint32_t run_start = sequence.pinned_blocks;
  for (uint32_t block = run_start; block <= end; ++block) {
    if (block < end && memory_.name_block(hashes[block])) continue;
    if (block > run_start) {
      listener_.on_stored(sequence.request.id, run_start,
                          hashes.subspan(run_start, block - run_start), now);
    }
    run_start = block + 1;
  }
  sequence.pinned_blocks = end;
}

void ModelledEngine::preempt_last() {
  release(running_.back());
  enqueue(std::move(running_.back()));
  running_.pop_back();
  ++counters_.preemptions;
}

void ModelledEngine::enqueue(Sequence sequence) {
  auto place = place_in_order(waiting_, sequence);
  waiting_.insert(place, std::move(sequence));
}

void ModelledEngine::release(Sequence& sequence) {
  memory_.release(std::span(sequence.request.block_hashes).first(sequence.pinned_blocks),
                  sequence.computed - sequence.pinned_blocks * profile_.block_tokens);
  sequence.computed = sequence.pinned_blocks = 0;
  const auto used = std::ranges::find(adapters_, sequence.request.adapter);
  if (used != adapters_.end()) std::rotate(used, used + 1, adapters_.end());
}

}  // namespace warmroute
