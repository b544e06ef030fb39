#include "simulation/server/rank.h"

#include <algorithm>
#include <utility>

namespace warmroute::sim {

Generation::Generation(Rank& rank, Job job, int64_t priority) : rank_(rank), job_(std::move(job)) {
  rank_.start(*this, priority);
}

Generation::~Generation() {
  if (!ended()) rank_.abort(*this);
}

Task<bool> Generation::wait_for_tokens(size_t count, Cancellation& cancellation,
                                       TimePoint deadline) {
  awaited_ = count;
  Woken woken = Woken::notified;
  while (woken == Woken::notified && produced_ < count && !ended()) {
    woken = co_await progress_.wait(deadline, &cancellation);
  }
  co_return woken != Woken::cancelled;
}

void Generation::abort_after(size_t count) {
  if (!ended()) rank_.abort(*this);
  aborted_ = true;
  produced_ = std::min(produced_, count);
}

Rank::Rank(const EngineProfile& profile) : model_(profile, *this), timer_([this] { catch_up(); }) {}

void Rank::start(Generation& generation, int64_t priority) {
  const Job& job = generation.job_;
  generation.id_ = ++last_id_;
  generation.block_hashes_ = job.block_hashes(model_.profile().block_tokens);
  active_.emplace(generation.id_, &generation);
  model_.add({.id = generation.id_,
              .prompt_tokens = static_cast<uint32_t>(job.prompt().size()),
              .output_tokens = static_cast<uint32_t>(job.output().size()),
              .priority = priority,
              .block_hashes = generation.block_hashes_,
              .adapter = job.model.lora_id,
              .is_prefilled = job.is_prefilled},
             Clock::now());
  timer_.set(model_.next_event());
}

void Rank::abort(Generation& generation) {
  model_.abort(generation.id_);
  active_.erase(generation.id_);
  ++aborted_;
  generation.aborted_ = true;
  generation.progress_.notify();
}

void Rank::abort_all() {
  while (!active_.empty()) abort(*active_.begin()->second);
}

void Rank::set_frozen(bool frozen) {
  model_.pause_until(frozen ? kNever : Clock::now());
  timer_.set(model_.next_event());
}

bool Rank::reset_cache() {
  const bool done = model_.reset_cache(Clock::now());
  flush_feeds();
  return done;
}

// The model names blocks when it schedules a step, but vLLM publishes them when the step ends.
void Rank::catch_up() {
  flush_feeds();
  model_.advance(Clock::now());
  if (model_.next_event() == kNever) flush_feeds();
  timer_.set(model_.next_event());
}

void Rank::flush_feeds() {
  for (CacheFeed* feed : feeds_) feed->flush();
}

void Rank::on_tokens(std::span<const ModelledToken> tokens, TimePoint /*now*/) {
  for (const ModelledToken& token : tokens) {
    Generation& generation = *active_.at(token.id);
    generation.produced_ = token.count;
    generation.cached_tokens_ = token.cached_tokens;
    if (token.count == 1) {
      for (CacheFeed* feed : feeds_) feed->on_prefilled(generation.job_);
    }
    if (token.last) active_.erase(token.id);
    if (token.last || token.count >= generation.awaited_) generation.progress_.notify();
  }
  flush_feeds();
}

void Rank::on_stored(uint64_t id, uint32_t first_block, std::span<const uint64_t> hashes,
                     TimePoint /*now*/) {
  const Generation& generation = *active_.at(id);
  const size_t block_tokens = model_.profile().block_tokens;
  StoredBlocks blocks{
      .job = generation.job_,
      .hashes = hashes,
      .tokens = std::span(generation.job_.tokens())
                    .subspan(first_block * block_tokens, hashes.size() * block_tokens)};
  if (first_block > 0) blocks.parent_hash = generation.block_hashes_[first_block - 1];
  for (CacheFeed* feed : feeds_) feed->on_stored(blocks);
}

void Rank::on_removed(std::span<const uint64_t> hashes, TimePoint /*now*/) {
  for (CacheFeed* feed : feeds_) feed->on_removed(hashes);
}

void Rank::on_cleared(TimePoint /*now*/) {
  for (CacheFeed* feed : feeds_) feed->on_cleared();
}

}  // namespace warmroute::sim
