// No page of metrics gives the policies a figure that is negative, infinite or not a number.

#include <cmath>
#include <string>

#include "engines/sglang/reports.h"
#include "engines/vllm/engine_metrics.h"
#include "fuzz.h"

namespace warmroute::fuzz {

void test(std::string_view input) {
  for (const auto parse : {parse_vllm_metrics, sglang::parse_metrics}) {
    const EngineReport report = parse(input);
    for (auto figure : {report.running, report.waiting, report.kv_usage, report.prefix_cache_hits,
                        report.prefix_cache_queries, report.prefix_cache_hit_rate}) {
      check(!figure || (std::isfinite(*figure) && *figure >= 0),
            "figures are finite and not negative");
    }
    check(report.ranks >= 1, "an engine has a rank");

    const EngineReport again =
        parse("# HELP vllm:num_requests_running 9\n" + std::string(input) + "\nup 1");
    check(again.running == report.running && again.ranks == report.ranks &&
              again.kv_capacity_tokens == report.kv_capacity_tokens,
          "comments and other metrics change nothing");
  }
}

}  // namespace warmroute::fuzz
