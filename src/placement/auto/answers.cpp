#include "placement/auto/answers.h"

#include <algorithm>
#include <bit>

namespace warmroute::automatic {
namespace {

constexpr size_t kRememberedPrompts = 1 << 15;
constexpr double kMemory = 300;    // answers
constexpr double kPriorCount = 5;  // the weight of the prior
constexpr double kContinuedShare = 0.4;

double tokens_at(size_t knot) { return (1U << knot / 2) * (knot % 2 == 0 ? 1 : 1.5); }

uint32_t tag_of(const Checkpoint& checkpoint) { return checkpoint.hash >> 32 | 1; }

}  // namespace

Lengths::Lengths() {
  for (size_t knot = 0; knot < below_.size(); ++knot) {
    below_[knot] = (tokens_at(knot) - 1) / (tokens_at(knot) + mean_ / 2);
  }
}

void Lengths::add(double tokens) {
  count_ = std::min(count_ + 1, kMemory);
  const double weight = 1 / (count_ + kPriorCount);
  mean_ += weight * (tokens - mean_);
  for (size_t knot = 0; knot < below_.size(); ++knot) {
    below_[knot] += weight * ((tokens < tokens_at(knot) ? 1 : 0) - below_[knot]);
  }
}

void Lengths::start_from(const Lengths& other) {
  *this = other;
  count_ = 0;
}

AnswerForecast::AnswerForecast() : earlier_(kRememberedPrompts) {}

Answer AnswerForecast::expect(std::span<const Checkpoint> checkpoints, double prompt_tokens) const {
  auto size_class = [](uint64_t tokens) {
    return std::min<size_t>(std::bit_width(tokens), kSizeClasses - 1);
  };
  size_t kind = size_class(static_cast<uint64_t>(prompt_tokens));
  for (auto mark = checkpoints.rbegin();
       mark != checkpoints.rend() && mark->tokens >= kContinuedShare * prompt_tokens; ++mark) {
    const Earlier& earlier = earlier_[mark->hash % kRememberedPrompts];
    if (earlier.tag != tag_of(*mark)) continue;
    kind = kSizeClasses + size_class(earlier.answer_tokens);
    break;
  }
  return {kind, lengths(kind).mean()};
}

void AnswerForecast::learn(const Answer& expected, std::span<const Checkpoint> checkpoints,
                           uint32_t tokens) {
  Lengths& own = kinds_[expected.kind];
  if (own.count() == 0) own.start_from(overall_);
  own.add(tokens);
  overall_.add(tokens);
  if (checkpoints.empty()) return;
  earlier_[checkpoints.back().hash % kRememberedPrompts] = {tag_of(checkpoints.back()), tokens};
}

}  // namespace warmroute::automatic
