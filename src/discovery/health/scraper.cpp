#include "discovery/health/scraper.h"

#include <fmt/core.h>

#include <algorithm>

#include "engines/dialect.h"
#include "lib/base/backoff.h"
#include "lib/telemetry/log.h"

namespace warmroute {

using namespace std::chrono_literals;

void Scraper::follow(const Snapshot& fleet, Duration interval) {
  std::vector<std::string> keys;
  keys.reserve(fleet.members.size());
  for (const Member& member : fleet.members) {
    // An engine that was still starting when it joined is read again once it names its models.
    keys.push_back(fmt::format("{} {} {} {}", member.engine->serial, interval.count(),
                               member.spec->models.empty(), dialect_of(*member.engine).name()));
  }
  tasks_.keep(keys, [&](size_t index, Duration first_delay, Cancellation& stop) {
    return keep_scraping(fleet.members[index].engine, first_delay, interval, stop);
  });
}

Task<> Scraper::keep_scraping(std::shared_ptr<Engine> engine, Duration first_delay,
                              Duration interval, Cancellation& stop) {
  Duration timeout = std::max<Duration>(interval, 5s);
  Backoff retry(std::min<Duration>(1s, interval), interval);
  for (TimePoint next = Clock::now() + first_delay; co_await sleep_until(next, &stop);) {
    auto report = co_await dialect_of(*engine).read_report({access_, engine->url, timeout, stop});
    if (stop.cancelled()) break;
    if (report) {
      report->scraped_at = Clock::now();
      engine->set_report(*report);
      succeeded_.add();
      retry.reset();
      next = next_turn(engine->url, interval);
    } else {
      log::debug("Cannot read the metrics of {}: {}", engine->url, report.error());
      engine->set_report(std::nullopt);
      failed_.add();
      next = Clock::now() + retry.next();
    }
  }
}

void Scraper::write_metrics(MetricsWriter& out) const {
  out.counter("warmroute_engine_scrapes_total", "Reads of an engine's /metrics.");
  out.sample({{"result", "success"}}, succeeded_);
  out.sample({{"result", "failure"}}, failed_);
}

}  // namespace warmroute
