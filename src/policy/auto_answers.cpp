#include "policy/auto_answers.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace warmroute::automatic {
namespace {

constexpr size_t kRememberedPrompts = 1 << 15;
constexpr double kMemory = 300;    // answers
constexpr double kPriorCount = 5;  // the weight of the overall means in those of a kind
constexpr double kCarriedOnShare = 0.4;

uint32_t tag_of(const Landmark& landmark) { return landmark.hash >> 32 | 1; }

}  // namespace

AnswerForecast::AnswerForecast() : earlier_(kRememberedPrompts) {}

void AnswerForecast::Means::add(double answer_tokens) {
  count = std::min(count + 1, kMemory);
  tokens += (answer_tokens - tokens) / count;
  brevity += (1 / answer_tokens - brevity) / count;
}

Answer AnswerForecast::expect(std::span<const Landmark> landmarks, double prompt_tokens) const {
  auto size_class = [](uint64_t tokens) {
    return std::min<size_t>(std::bit_width(tokens), kSizeClasses - 1);
  };
  size_t kind = size_class(static_cast<uint64_t>(prompt_tokens));
  for (auto mark = landmarks.rbegin();
       mark != landmarks.rend() && mark->tokens >= kCarriedOnShare * prompt_tokens; ++mark) {
    const Earlier& earlier = earlier_[mark->hash % kRememberedPrompts];
    if (earlier.tag != tag_of(*mark)) continue;
    kind = kSizeClasses + size_class(earlier.answer_tokens);
    break;
  }
  const Means& own = kinds_[kind];
  const double weight = own.count / (own.count + kPriorCount);
  return {kind, std::lerp(overall_.tokens, own.tokens, weight),
          std::lerp(overall_.brevity, own.brevity, weight)};
}

void AnswerForecast::learn(const Answer& expected, std::span<const Landmark> landmarks,
                           uint32_t tokens) {
  overall_.add(tokens);
  kinds_[expected.kind].add(tokens);
  if (landmarks.empty()) return;
  earlier_[landmarks.back().hash % kRememberedPrompts] = {tag_of(landmarks.back()), tokens};
}

}  // namespace warmroute::automatic
