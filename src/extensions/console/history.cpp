#include "extensions/console/history.h"

#include "extensions/console/json.h"

namespace warmroute::console {
namespace {

CacheRates rates_between(const EngineReport& before, const EngineReport& after) {
  const double seconds = to_seconds(after.scraped_at - before.scraped_at);
  const double queries = after.prefix_cache_queries - before.prefix_cache_queries;
  const double hits = after.prefix_cache_hits - before.prefix_cache_hits;
  const bool has_restarted = queries < 0 || hits < 0;
  return has_restarted ? CacheRates{} : CacheRates{queries / seconds, hits / seconds};
}

}  // namespace

void History::sample(const RoutingTable& table, TimePoint now) {
  const Counts counts = count_since_last(table);
  const EngineTotals engines = read_engines(*table.fleet);
  size_t held = 0;
  for (const auto& [name, pool] : table.pools) held += pool->level->requests;
  const Duration length = now - sampled_at_.value_or(now - kPeriod);
  sampled_at_ = now;
  journal_.add(fmt::format(
      R"({{"time":{:.3f},"seconds":{:.3f},"policy":{},"ready":{},"requests":{},"in_flight":{},)"
      R"("held":{},"waiting":{},"first_tokens":{},"first_token_s":{},"cache_queries":{},)"
      R"("cache_hits":{}}})",
      unix_seconds(), to_seconds(length), json_string(table.policy), engines.ready, counts.requests,
      engines.in_flight, held, number_or_null(engines.waiting), counts.first_tokens,
      number_or_null(counts.first_token_s), number_or_null(engines.cache.queries),
      number_or_null(engines.cache.hits)));
}

std::optional<double> History::hit_rate(const Engine& engine) const {
  const auto caches = caches_.get();
  if (!caches) return std::nullopt;
  const auto found = caches->find(engine.serial);
  if (found == caches->end() || found->second.rates.queries <= 0) return std::nullopt;
  return found->second.rates.hits / found->second.rates.queries;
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
    totals.ready += member.is_listed() && !member.asleep ? 1 : 0;
    totals.in_flight += engine.in_flight();
    const std::optional<EngineReport> report = engine.report();
    if (!report) continue;
    CacheRates rates;
    if (earlier && earlier->contains(engine.serial)) {
      const CacheReading& before = earlier->at(engine.serial);
      const bool is_new = report->scraped_at > before.report.scraped_at;
      rates = is_new ? rates_between(before.report, *report) : before.rates;
    }
    latest->emplace(engine.serial, CacheReading{*report, rates});
    totals.waiting += report->waiting;
    totals.cache.queries += rates.queries;
    totals.cache.hits += rates.hits;
  }
  caches_.set(std::move(latest));
  return totals;
}

}  // namespace warmroute::console
