#include "access/key_rates.h"

#include <algorithm>

namespace warmroute {
namespace {

// How long until one more unit may be spent.
Duration wait_for_room(double spent, double per_minute) {
  return per_minute > 0 ? from_seconds((spent + 1 - per_minute) * 60 / per_minute)
                        : Duration::zero();
}

double drained(double spent, double per_minute, Duration elapsed) {
  return per_minute > 0 ? std::max(0.0, spent - per_minute * to_seconds(elapsed) / 60) : 0;
}

}  // namespace

std::optional<KeyRates::Refusal> KeyRates::admit(const ClientKey& key, double estimated_tokens,
                                                 TimePoint now) {
  std::lock_guard lock(mutex_);
  Spent& spent = spent_by(key, now);
  const Duration for_requests = wait_for_room(spent.requests, key.requests_per_minute);
  const Duration for_tokens = wait_for_room(spent.tokens, key.tokens_per_minute);
  if (Duration wait = std::max(for_requests, for_tokens); wait > Duration::zero()) {
    ++spent.refused_total;
    return Refusal{wait == for_requests ? "requests_per_minute" : "tokens_per_minute", wait};
  }
  ++spent.admitted_total;
  spent.requests += 1;
  spent.tokens += estimated_tokens;
  return std::nullopt;
}

void KeyRates::settle(const ClientKey& key, double estimated_tokens, double tokens, TimePoint now) {
  std::lock_guard lock(mutex_);
  Spent& spent = spent_by(key, now);
  spent.tokens = std::max(0.0, spent.tokens + tokens - estimated_tokens);
  spent.tokens_total += tokens;
}

void KeyRates::keep_only(const std::set<std::string_view>& names) {
  std::lock_guard lock(mutex_);
  std::erase_if(spent_, [&](const auto& entry) { return !names.contains(entry.first); });
}

void KeyRates::write_metrics(MetricsWriter& out) const {
  std::unique_lock lock(mutex_);
  const StringMap<Spent> all = spent_;
  lock.unlock();
  out.counter("warmroute_key_requests_total",
              "Requests by key name, and whether its rates let them pass.");
  for (const auto& [name, spent] : all) {
    out.sample({{"name", name}, {"outcome", "admitted"}}, spent.admitted_total);
    out.sample({{"name", name}, {"outcome", "rate_limited"}}, spent.refused_total);
  }
  out.counter("warmroute_key_tokens_total", "Prompt and generated tokens by key name.");
  for (const auto& [name, spent] : all) out.sample({{"name", name}}, spent.tokens_total);
}

KeyRates::Spent& KeyRates::spent_by(const ClientKey& key, TimePoint now) {
  Spent& spent = spent_[key.name];
  const Duration elapsed = std::max(now - spent.as_of, Duration::zero());
  spent.requests = drained(spent.requests, key.requests_per_minute, elapsed);
  spent.tokens = drained(spent.tokens, key.tokens_per_minute, elapsed);
  spent.as_of += elapsed;
  return spent;
}

}  // namespace warmroute
