#include "extensions/console/history.h"

#include "extensions/console/json.h"

namespace warmroute::console {
namespace {

CacheRates rates_between(const EngineReport& before, const EngineReport& after) {
  const double seconds = to_seconds(after.scraped_at - before.scraped_at);
  auto growth = [&](std::optional<double> EngineReport::* counter) {
    return before.*counter && after.*counter ? *(after.*counter) - *(before.*counter) : 0;
  };
  const double queries = growth(&EngineReport::prefix_cache_queries);
  const double hits = growth(&EngineReport::prefix_cache_hits);
  const bool has_restarted = queries < 0 || hits < 0;
  return has_restarted ? CacheRates{} : CacheRates{queries / seconds, hits / seconds};
}

}  // namespace

void History::sample(const RoutingTable& table, const TrafficStats::Totals& errors, TimePoint now) {
  const Counts counts = count_since_last(table);
  const EngineTotals engines = read_engines(*table.fleet);
  size_t held = 0;
  for (const auto& [name, pool] : table.pools) held += pool->level->requests;
  const Duration length = now - sampled_at_.value_or(now - kPeriod);
  sampled_at_ = now;
  JsonObjectBuilder json;
  json.set("time", JsonDecimal{unix_seconds(), 3})
      .set("seconds", JsonDecimal{to_seconds(length), 3});
  json.set("policy", table.policy).set("ready", engines.ready).set("requests", counts.requests);
  json.set("in_flight", engines.in_flight)
      .set("held", held)
      .set("waiting", Figure{engines.waiting});
  json.set("first_tokens", counts.first_tokens).set("first_token_s", Figure{counts.first_token_s});
  json.set("failed", errors.failed - errors_.failed)
      .set("refused", errors.refused - errors_.refused);
  json.set("failed_attempts", errors.failed_attempts - errors_.failed_attempts);
  errors_ = errors;
  json.set("cache_queries", Figure{engines.cache.queries});
  journal_.add({.json = json.set("cache_hits", Figure{engines.cache.hits}).take()});
}

std::optional<double> History::hit_rate(const Engine& engine) const {
  const auto caches = caches_.get();
  if (!caches) return std::nullopt;
  const auto found = caches->find(engine.serial);
  if (found == caches->end() || found->second.rates.queries <= 0) return std::nullopt;
  return found->second.rates.hits / found->second.rates.queries;
}

bool History::has_reported(const Engine& engine) const {
  const auto caches = caches_.get();
  return caches && caches->contains(engine.serial);
}

History::Counts History::count_since_last(const RoutingTable& table) {
  Counts added;
  decltype(counts_) latest;
  for (const auto& [name, target] : table.targets) {
    if (!target.queue) continue;
    const ModelTraffic& traffic = *target.traffic;
    const Counts before = counts_[target.traffic];
    const Counts after{traffic.incoming.value(), traffic.first_token_s.count(),
                       traffic.first_token_s.sum()};
    added.requests += after.requests - before.requests;
    added.first_tokens += after.first_tokens - before.first_tokens;
    added.first_token_s += after.first_token_s - before.first_token_s;
    latest[target.traffic] = after;
  }
  counts_ = std::move(latest);
  return added;
}

History::EngineTotals History::read_engines(const Snapshot& fleet) {
  const auto earlier = caches_.get();
  auto latest = std::make_shared<std::unordered_map<uint64_t, CacheReading>>();
  EngineTotals totals;
  for (const Member& member : fleet.members) {
    const Engine& engine = *member.engine;
    totals.ready += member.is_listed() && !member.asleep && !member.drained ? 1 : 0;
    totals.in_flight += engine.in_flight();
    const std::optional<EngineReport> report = engine.report();
    const bool was_read = earlier && earlier->contains(engine.serial);
    if (!report) {
      if (was_read)
        latest->emplace(engine.serial, CacheReading{earlier->at(engine.serial).report, {}});
      continue;
    }
    CacheRates rates;
    if (was_read) {
      const CacheReading& before = earlier->at(engine.serial);
      const bool is_new = report->scraped_at > before.report.scraped_at;
      rates = is_new ? rates_between(before.report, *report) : before.rates;
    }
    latest->emplace(engine.serial, CacheReading{*report, rates});
    totals.waiting += report->waiting.value_or(0);
    totals.cache.queries += rates.queries;
    totals.cache.hits += rates.hits;
  }
  caches_.set(std::move(latest));
  return totals;
}

}  // namespace warmroute::console
