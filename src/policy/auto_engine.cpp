#include "policy/auto_engine.h"

#include <algorithm>
#include <utility>

namespace warmroute::automatic {
namespace {

double own_tokens(std::span<const Landmark> landmarks, double prompt_tokens) {
  return prompt_tokens - (landmarks.empty() ? 0 : landmarks.back().tokens);
}

}  // namespace

double PromptMemory::shared_tokens(std::span<const Landmark> landmarks) const {
  auto unshared = std::ranges::partition_point(
      landmarks, [this](const Landmark& landmark) { return stretches_.contains(landmark.hash); });
  return unshared == landmarks.begin() ? 0 : std::prev(unshared)->tokens;
}

void PromptMemory::add(std::span<const Landmark> landmarks, double prompt_tokens) {
  uint32_t start = 0;
  for (const Landmark& landmark : landmarks) {
    Stretch& stretch = stretches_[landmark.hash];
    if (stretch.users++ == 0) tokens_ += stretch.tokens = landmark.tokens - start;
    start = landmark.tokens;
  }
  tokens_ += own_tokens(landmarks, prompt_tokens);
}

void PromptMemory::remove(std::span<const Landmark> landmarks, double prompt_tokens) {
  for (const Landmark& landmark : landmarks) {
    auto stretch = stretches_.find(landmark.hash);
    if (--stretch->second.users > 0) continue;
    tokens_ -= stretch->second.tokens;
    stretches_.erase(stretch);
  }
  tokens_ -= own_tokens(landmarks, prompt_tokens);
}

void Backlog::add(const Prefill& prefill, const Rates& rates, TimePoint now) {
  sent_ = sent_ + prefill;
  set_left(left(now) + prefill, rates, now);
}

void Backlog::reach(const Prefill& mark, const Rates& rates, TimePoint now) {
  if (mark.tokens <= reached_tokens_) return;
  reached_tokens_ = mark.tokens;
  set_left(sent_ - mark, rates, now);
}

void Backlog::pass(const Prefill& mark, const Rates& rates, TimePoint now) {
  if (done(now).tokens < mark.tokens) reach(mark, rates, now);
  reached_tokens_ = std::max(reached_tokens_, mark.tokens);
}

Prefill Backlog::left(TimePoint now) const {
  return now >= done_at_ ? Prefill{} : left_ * (seconds(now) / to_seconds(done_at_ - since_));
}

void Backlog::set_left(const Prefill& left, const Rates& rates, TimePoint now) {
  constexpr double kLongestSeconds = 3600;
  left_ = left;
  since_ = now;
  done_at_ = now + from_seconds(std::min(rates.prefill_s(left), kLongestSeconds));
}

double EngineEstimate::context_token_seconds(TimePoint now) {
  return context_token_seconds_ +=
         context_tokens * to_seconds(now - std::exchange(integrated_at_, now));
}

// An engine that does not state its size shows it in the share that our requests fill.
void EngineEstimate::read_report(const Engine& engine, TimePoint now) {
  constexpr double kTellingUsage = 0.25;
  constexpr Duration kFresh = std::chrono::milliseconds(500);
  const std::optional<EngineReport> report = engine.report();
  if (!report) return;
  const bool is_new = std::exchange(scraped_at_, report->scraped_at) != report->scraped_at;
  if (report->kv_capacity_tokens > 0) {
    capacity_tokens = static_cast<double>(report->kv_capacity_tokens);
  } else if (is_new && now - scraped_at_ < kFresh && report->kv_usage > kTellingUsage &&
             report->running + report->waiting <= requests + 1) {
    const double implied = memory_tokens() / report->kv_usage;
    capacity_tokens = capacity_tokens > 0 ? std::lerp(capacity_tokens, implied, 0.3) : implied;
  }
}

}  // namespace warmroute::automatic
