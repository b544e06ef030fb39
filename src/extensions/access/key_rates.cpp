#include "extensions/access/key_rates.h"

#include <algorithm>

namespace warmroute {
namespace {

// How long until one more unit may be spent.
Duration wait_for_room(double spent, double per_minute) {
  constexpr double kLongestSeconds = 1e9;
  if (per_minute <= 0) return Duration::zero();
  return from_seconds(std::min((spent + 1 - per_minute) * 60 / per_minute, kLongestSeconds));
}

KeyRates::Allowance allowance_of(double spent, double per_minute) {
  if (per_minute <= 0) return {};
  return {per_minute, std::max(0.0, per_minute - spent),
          wait_for_room(spent + per_minute - 1, per_minute)};
}

double drained(double spent, double per_minute, Duration elapsed) {
  return per_minute > 0 ? std::max(0.0, spent - per_minute * to_seconds(elapsed) / 60) : 0;
}

}  // namespace

void KeyRates::Spent::drain(TimePoint now) {
  const Duration elapsed = std::max(now - as_of, Duration::zero());
  requests = drained(requests, requests_per_minute, elapsed);
  tokens = drained(tokens, tokens_per_minute, elapsed);
  as_of += elapsed;
}

template <class Limited>
KeyRates::Spent& KeyRates::spent_by(const Limited& key, TimePoint now) {
  Spent& spent = spent_[key.name];
  spent.requests_per_minute = key.requests_per_minute;
  spent.tokens_per_minute = key.tokens_per_minute;
  spent.drain(now);
  return spent;
}

KeyRates::Admission KeyRates::admit(const ClientKey& key, double estimated_tokens, TimePoint now) {
  using std::chrono::seconds;
  const bool has_budget = key.tokens_per_day > 0;
  const auto spent_today =
      static_cast<double>(has_budget ? budgets_.spend(key.name, DailyBudgets::today(), 0) : 0);
  const Duration rest_of_day = has_budget ? DailyBudgets::time_to_next_day() : seconds();

  std::lock_guard lock(mutex_);
  Spent& spent = spent_by(key, now);
  const Duration for_requests = wait_for_room(spent.requests, key.requests_per_minute);
  const Duration for_tokens = wait_for_room(spent.tokens, key.tokens_per_minute);
  Admission admission;
  if (has_budget && spent_today + spent.open_tokens >= key.tokens_per_day) {
    admission.refusal = {"tokens_per_day",
                         spent_today >= key.tokens_per_day ? rest_of_day : seconds(1)};
  } else if (const Duration wait = std::max(for_requests, for_tokens); wait > Duration::zero()) {
    admission.refusal = {wait == for_requests ? "requests_per_minute" : "tokens_per_minute", wait};
  } else if (key.max_concurrent > 0 && spent.open_requests >= key.max_concurrent) {
    admission.refusal = {"max_concurrent", seconds(1)};
  } else {
    spent.requests += 1;
    spent.tokens += estimated_tokens;
    spent.open_requests += 1;
    spent.open_tokens += estimated_tokens;
    keep_unsent(key, 1, estimated_tokens);
  }
  ++(admission.refusal ? spent.refused_total : spent.admitted_total);

  admission.requests = allowance_of(spent.requests, key.requests_per_minute);
  admission.tokens = allowance_of(spent.tokens, key.tokens_per_minute);
  const double left_today = std::max(0.0, key.tokens_per_day - spent_today - spent.open_tokens);
  if (has_budget && (key.tokens_per_minute == 0 || left_today <= admission.tokens.remaining)) {
    admission.tokens = {key.tokens_per_day, left_today, rest_of_day};
  }
  return admission;
}

void KeyRates::settle(const ClientKey& key, double estimated_tokens, double tokens, TimePoint now) {
  if (key.tokens_per_day > 0)
    budgets_.spend(key.name, DailyBudgets::today(), static_cast<int64_t>(tokens));
  std::lock_guard lock(mutex_);
  Spent& spent = spent_by(key, now);
  // A name may have left the file and come back meanwhile.
  spent.open_requests = std::max(0.0, spent.open_requests - 1);
  spent.open_tokens = spent.open_requests > 0 ? spent.open_tokens - estimated_tokens : 0;
  spent.tokens = std::max(0.0, spent.tokens + tokens - estimated_tokens);
  spent.tokens_total += tokens;
  keep_unsent(key, 0, tokens - estimated_tokens);
}

void KeyRates::keep_unsent(const ClientKey& key, double requests, double tokens) {
  if (!is_shared_ || (key.requests_per_minute == 0 && key.tokens_per_minute == 0)) return;
  Spending& unsent = unsent_[key.name];
  unsent = {key.name, key.requests_per_minute, key.tokens_per_minute, unsent.requests + requests,
            unsent.tokens + tokens};
}

void KeyRates::share() {
  std::lock_guard lock(mutex_);
  is_shared_ = true;
}

std::vector<KeyRates::Spending> KeyRates::take_unsent(size_t most) {
  std::vector<Spending> taken;
  std::lock_guard lock(mutex_);
  while (!unsent_.empty() && taken.size() < most) {
    taken.push_back(std::move(unsent_.extract(unsent_.begin()).mapped()));
  }
  return taken;
}

void KeyRates::add(const Spending& spending, TimePoint now) {
  std::lock_guard lock(mutex_);
  if (!names_.contains(spending.name)) return;
  Spent& spent = spent_by(spending, now);
  spent.requests += spending.requests;
  spent.tokens = std::max(0.0, spent.tokens + spending.tokens);
}

std::vector<KeyRates::Spending> KeyRates::levels(size_t most, TimePoint now) {
  std::vector<Spending> all;
  std::lock_guard lock(mutex_);
  for (auto& [name, spent] : spent_) {
    spent.drain(now);
    // Leave out spending that is still unsent, because the receivers will add it when it arrives.
    const auto found = unsent_.find(name);
    const Spending unsent = found == unsent_.end() ? Spending{} : found->second;
    const Spending level{name, spent.requests_per_minute, spent.tokens_per_minute,
                         std::max(0.0, spent.requests - unsent.requests),
                         std::max(0.0, spent.tokens - unsent.tokens)};
    if (level.requests + level.tokens > 0 && all.size() < most) all.push_back(level);
  }
  return all;
}

void KeyRates::raise_to(const Spending& level, TimePoint now) {
  std::lock_guard lock(mutex_);
  if (!names_.contains(level.name)) return;
  Spent& spent = spent_by(level, now);
  spent.requests = std::max(spent.requests, level.requests);
  spent.tokens = std::max(spent.tokens, level.tokens);
}

void KeyRates::keep_only(const std::set<std::string_view>& names) {
  std::lock_guard lock(mutex_);
  names_ = {names.begin(), names.end()};
  auto is_gone = [&](const auto& entry) { return !names.contains(entry.first); };
  std::erase_if(spent_, is_gone);
  std::erase_if(unsent_, is_gone);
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
  out.gauge("warmroute_key_open_requests", "Requests that wait or run, by key name.");
  for (const auto& [name, spent] : all) out.sample({{"name", name}}, spent.open_requests);
  out.gauge("warmroute_key_tokens_today", "Tokens spent of a daily budget, by all replicas.");
  for (const DailyBudgets::Total& total : budgets_.totals(DailyBudgets::today())) {
    out.sample({{"name", total.name}}, static_cast<double>(total.tokens));
  }
}

}  // namespace warmroute
