// What the console spends on each request's record, and its memory when full. Prints JSON.
// With the argument "worst", every request is as large as it can be, and is in three lists.

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>

#include "extensions/console/request_store.h"
#include "extensions/console/traffic_stats.h"

namespace warmroute::console {
namespace {

constexpr size_t kEngines = 1000;
constexpr size_t kSearches = 20;

double resident_mib() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return static_cast<double>(pages * sysconf(_SC_PAGESIZE)) / (1 << 20);
}

std::vector<std::string> numbered(size_t count, size_t bytes) {
  std::vector<std::string> texts;
  texts.reserve(count);
  for (size_t i = 0; i < count; ++i) texts.push_back(fmt::format("{:x>{}}", i, bytes));
  return texts;
}

void measure(bool is_worst) {
  const auto ids = numbered(10'000, is_worst ? 256 : 36);
  const auto urls = numbered(kEngines, 24);
  const auto engine_ids = numbered(kEngines, 32);
  const auto routes = numbered(10, is_worst ? 256 : 24);
  const auto tenants = numbered(is_worst ? 10'000 : 100, is_worst ? 256 : 12);
  std::vector<std::vector<AttemptSummary>> attempts;
  attempts.reserve(urls.size());
  for (const std::string& url : urls) {
    const Verdict verdict = is_worst ? Verdict::busy : Verdict::success;
    attempts.emplace_back(is_worst ? 32 : 1, AttemptSummary{.server = url, .verdict = verdict});
  }

  const double empty_mib = resident_mib();
  TrafficStats traffic;
  RequestStore requests;
  auto add = [&](size_t count) {
    const TimePoint start = Clock::now();
    for (size_t i = 0; i < count; ++i) {
      const size_t engine = i * 7 % kEngines;
      const std::string& route = routes[i % routes.size()];
      const RequestRecord record{
          .id = ids[i % ids.size()],
          .path = "/v1/chat/completions",
          .route = route,
          .model = route,
          .target = route,
          .route_is_known = !is_worst,
          .tenant = tenants[i % tenants.size()],
          .engine = urls[engine],
          .engine_id = engine_ids[engine],
          .status = !is_worst    ? 200
                    : i % 2 == 0 ? 429
                                 : 503,
          .attempts = attempts[engine],
          .first_token = std::chrono::milliseconds(is_worst ? 1000 * 1000 : i % 500)};
      requests.add(record, traffic.add(record, Clock::now()));
    }
    return 1e6 * to_seconds(Clock::now() - start) / static_cast<double>(count);
  };
  const double filling_us = add(RequestStore::kLatest);
  const double full_us = add(5 * RequestStore::kLatest);
  const double full_mib = resident_mib() - empty_mib;

  const TimePoint start = Clock::now();
  size_t found = 0;
  for (size_t i = 0; i < kSearches; ++i)
    found += requests.find(RequestList::latest, ids[i], 200).size();
  const double search_ms = 1e3 * to_seconds(Clock::now() - start) / kSearches;
  fmt::print(R"({{"filling_us":{},"full_us":{},"full_mib":{},"search_ms":{},"found":{}}})",
             filling_us, full_us, full_mib, search_ms, found);
}

}  // namespace
}  // namespace warmroute::console

int main(int argc, char** argv) {
  warmroute::console::measure(argc > 1 && std::string_view(argv[1]) == "worst");
}
