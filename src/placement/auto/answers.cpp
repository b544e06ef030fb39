#include "placement/auto/answers.h"

#include <algorithm>
#include <bit>

namespace warmroute::automatic {
namespace {

constexpr double kPriorCount = 5;  // the weight of the prior

double tokens_at(size_t knot) { return (1U << knot / 2) * (knot % 2 == 0 ? 1 : 1.5); }

}  // namespace

Lengths::Lengths() {
  for (size_t knot = 0; knot < below_.size(); ++knot) {
    below_[knot] = (tokens_at(knot) - 1) / (tokens_at(knot) + mean_ / 2);
  }
}

void Lengths::add(double tokens, double memory) {
  count_ = std::min(count_ + 1, memory);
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

Answer AnswerForecast::expect(double prompt_tokens,
                              std::optional<uint32_t> earlier_answer_tokens) const {
  auto size_class = [](uint64_t tokens) {
    return std::min<size_t>(std::bit_width(tokens), kSizeClasses - 1);
  };
  const size_t kind = earlier_answer_tokens ? kSizeClasses + size_class(*earlier_answer_tokens)
                                            : size_class(static_cast<uint64_t>(prompt_tokens));
  return {kind, lengths(kind).mean()};
}

void AnswerForecast::learn(const Answer& expected, uint32_t tokens, const Tuning& tuning) {
  Lengths& own = kinds_[expected.kind];
  if (own.count() == 0) own.start_from(overall_);
  own.add(tokens, tuning.answer_memory);
  overall_.add(tokens, tuning.answer_memory);
}

}  // namespace warmroute::automatic
