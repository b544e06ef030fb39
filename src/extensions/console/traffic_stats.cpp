#include "extensions/console/traffic_stats.h"

#include <algorithm>

namespace warmroute::console {
namespace {

constexpr char kBeforeTarget = '\xff';     // never part of UTF-8
constexpr uint32_t kEndingsToJudgeBy = 3;  // a slow engine ends few requests
constexpr Duration kLeastSlow = std::chrono::seconds(1);
constexpr double kSlowOverUsual = 3;

Window& window_in(StringMap<Window>& table, std::string_view key, size_t capacity) {
  auto found = table.find(key);
  if (found == table.end() && table.size() >= capacity) {
    key = TrafficStats::kOthers;
    found = table.find(key);
  }
  return found != table.end() ? found->second : table[std::string(key)];
}

std::optional<Duration> wait_for_output(const AttemptSummary& attempt) {
  if (attempt.first_output) return *attempt.first_output - attempt.started;
  if (attempt.verdict == Verdict::success) return attempt.ended - attempt.started;
  return std::nullopt;
}

}  // namespace

bool TrafficStats::add(const RequestRecord& record, TimePoint now) {
  const Ending ending = ending_of(record.status, record.blame);
  const std::lock_guard lock(mutex_);
  totals_.failed += ending == Ending::failed ? 1 : 0;
  totals_.refused += ending == Ending::refused ? 1 : 0;
  for (const AttemptSummary& attempt : record.attempts) {
    const Ending its_ending = ending_of(attempt.verdict);
    totals_.failed_attempts += its_ending == Ending::failed ? 1 : 0;
    window_in(engines_, attempt.server, kMaxEngines)
        .at(now)
        .add(its_ending, wait_for_output(attempt), {});
  }
  if (!record.tenant.empty()) {
    window_in(tenants_, record.tenant, kMaxTenants)
        .at(now)
        .add(ending, record.first_token, record.queued);
  }
  if (record.route_is_known) {
    route_key_.assign(record.route).append(1, kBeforeTarget).append(record.target);
  } else {
    route_key_ = kUnknownRoutes;
  }
  Window& route = window_in(routes_, route_key_, kMaxRoutes);
  route.at(now).add(ending, record.first_token, record.queued);

  const Duration limit = from_seconds(kSlowOverUsual * route.usual_first_token_s());
  return record.queued >= kLeastSlow ||
         record.first_token.value_or(record.total) >= std::max(kLeastSlow, limit);
}

void TrafficStats::forget_idle(TimePoint now) {
  for (Table* table : {&engines_, &routes_, &tenants_}) {
    const std::lock_guard lock(mutex_);
    std::erase_if(*table, [&](const auto& entry) { return entry.second.is_empty(now); });
  }
}

TrafficStats::Totals TrafficStats::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

TrafficStats::Row TrafficStats::engine(std::string_view url, TimePoint now) const {
  return row(engines_, url, now);
}

TrafficStats::Row TrafficStats::row(const Table& table, std::string_view key, TimePoint now) const {
  const size_t name_bytes = std::min(key.find(kBeforeTarget), key.size());
  Row result{.name = std::string(key.substr(0, name_bytes)),
             .target = std::string(key.substr(std::min(name_bytes + 1, key.size())))};
  const std::lock_guard lock(mutex_);
  if (const auto found = table.find(key); found != table.end()) {
    result.minute = found->second.sum(now);
    result.lately = found->second.sum(now, kEndingsToJudgeBy);
  }
  return result;
}

// The serving loops need the lock, so it is taken anew for each row.
std::vector<TrafficStats::Row> TrafficStats::rows(const Table& table, TimePoint now) const {
  std::vector<std::string> keys;
  {
    const std::lock_guard lock(mutex_);
    keys.reserve(table.size());
    for (const auto& [key, window] : table) keys.push_back(key);
  }
  std::ranges::sort(keys);
  std::vector<Row> result;
  for (const std::string& key : keys) {
    if (Row each = row(table, key, now); each.minute.count > 0) result.push_back(std::move(each));
  }
  return result;
}

}  // namespace warmroute::console
