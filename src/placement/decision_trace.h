#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "fleet/candidates.h"
#include "placement/facts.h"

namespace warmroute {

// One of the parts that add up to a score. Both texts are literals.
struct ScoreTerm {
  std::string_view name;
  std::string_view meaning;
};

struct ScoreScale {
  std::string_view meaning;  // a literal
  bool lowest_wins = true;
  std::span<const ScoreTerm> terms;  // empty if the score is not a sum
};

struct Score {
  static constexpr size_t kMaxTerms = 9;

  double value = 0;
  bool is_floor = false;  // a lower bound: the engine was ruled out before all costs were added
  std::array<double, kMaxTerms> terms{};  // in the order of the scale's
};

// The inputs and scores of one decision, for the console. The policy writes the scores and the
// remark as it chooses, and the scheduler the rest, all under the pool's lock.
struct DecisionTrace {
  struct Row {
    const Candidate* candidate = nullptr;
    uint32_t in_flight = 0;
    uint32_t cached = 0;  // in `prompt_unit`
    std::optional<Score> score;
  };

  SharedCandidates candidates;
  std::vector<Row> rows;            // one for each candidate, in their order
  std::string_view prompt_unit;     // "tokens" or "bytes"; empty if no cache was looked at
  uint32_t prompt_size = 0;         // in that unit
  std::optional<ScoreScale> scale;  // none if the choice was made without a score
  std::string_view remark;          // a literal: why the best score did not decide

  // Notes what the policy is about to see, and forgets any earlier attempt.
  void begin(const RequestFacts& facts, const SharedCandidates& offered);
};

// What became of a request, or would.
struct DecisionResult {
  enum class Kind { sent, held, refused };

  Kind kind = Kind::sent;
  std::string_view reason;
  const Engine* engine = nullptr;  // it answers; with a hold, it is the best one for now
  const Engine* prefill_engine = nullptr;
  std::optional<uint32_t> rank;
  int status = 0;  // of a refusal
};

}  // namespace warmroute
