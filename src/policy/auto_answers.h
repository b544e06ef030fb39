#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "policy/auto_landmarks.h"

namespace warmroute::automatic {

// What to expect of an answer, from those to prompts of its kind.
struct Answer {
  size_t kind = 0;
  double tokens = 0;
  double brevity = 0;  // the mean of 1 / tokens: how much a stall adds to the time per token
};

// Forecasts the lengths of answers. A prompt that carries on from an earlier one is classed by the
// length of that one's answer, and any other by its own length.
class AnswerForecast {
 public:
  AnswerForecast();

  Answer expect(std::span<const Landmark> landmarks, double prompt_tokens) const;
  void learn(const Answer& expected, std::span<const Landmark> landmarks, uint32_t tokens);
  double mean_tokens() const { return overall_.tokens; }

 private:
  static constexpr size_t kSizeClasses = 20;

  struct Means {
    double count = 0;
    double tokens = 200;
    double brevity = 0.02;
    void add(double answer_tokens);
  };
  struct Earlier {
    uint32_t tag = 0;
    uint32_t answer_tokens = 0;
  };

  Means overall_;
  std::array<Means, 2 * kSizeClasses> kinds_;
  std::vector<Earlier> earlier_;  // by the hash of a prompt's last landmark; a collision overwrites
};

}  // namespace warmroute::automatic
