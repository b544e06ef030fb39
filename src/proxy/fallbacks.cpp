#include "proxy/fallbacks.h"

#include <algorithm>

namespace warmroute {
namespace {

// In the words of vLLM, SGLang, llama.cpp and OpenAI.
bool reports_long_prompt(std::string_view body) {
  constexpr std::string_view kPhrases[] = {"context length", "maximum model length", "context size",
                                           "context_length_exceeded"};
  return std::ranges::any_of(kPhrases, [&](std::string_view phrase) {
    return body.find(phrase) != std::string_view::npos;
  });
}

// A mistake in the request would only be refused again.
bool might_be_served_elsewhere(const Outcome& outcome, const std::optional<HeldReply>& held) {
  if (outcome.verdict != Verdict::client_fault) return true;
  if (!held) return false;
  // An engine judges the client's own key, but a provider the operator's.
  const bool is_account_refused = !outcome.engine && held->status >= 401 && held->status <= 403;
  return is_account_refused || held->status == 404 || reports_long_prompt(held->body);
}

bool may_have_run(const Outcome& outcome) {
  const bool was_sent =
      outcome.started_at != TimePoint() && !outcome.has_fault(http::Fault::unreachable);
  return was_sent && outcome.verdict != Verdict::busy && outcome.status / 100 != 4;
}

}  // namespace

bool Fallbacks::has_next() const {
  if (first_failure_)
    return !is_last_try_ && (tried_ < alternatives_.size() || left_waiting_ != nullptr);
  auto is_other = [this](const RouteTarget& target) {
    return target.weight > 0 && target.name != first_.name && allows(target);
  };
  return std::ranges::any_of(route_.fallbacks, is_other) ||
         std::ranges::any_of(route_.targets, is_other);
}

const RouteTarget* Fallbacks::after(TargetResult& result, std::optional<HeldReply>& held,
                                    bool has_side_effects) {
  if (is_last_try_ || !might_be_served_elsewhere(result.outcome, held) ||
      (has_side_effects && may_have_run(result.outcome))) {
    return nullptr;
  }
  if (result.gave_way && left_waiting_ == nullptr) left_waiting_ = present_;
  if (!first_failure_) {
    alternatives_ = route_.alternatives_to(first_);
    std::erase_if(alternatives_, [this](const RouteTarget* target) { return !allows(*target); });
    first_failure_.emplace(result, held);
  }
  if (tried_ < alternatives_.size()) return present_ = alternatives_[tried_++];
  // A longer wait is better than no answer.
  is_last_try_ = true;
  if (left_waiting_ != nullptr) return present_ = left_waiting_;
  std::tie(result, held) = std::move(*first_failure_);
  present_ = &first_;
  return nullptr;
}

}  // namespace warmroute
