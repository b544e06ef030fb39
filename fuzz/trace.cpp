// A trace is either refused by name, or keeps the promises that replay relies on.

#include "simulation/replay/trace.h"

#include <cmath>

#include "fuzz.h"

namespace warmroute::fuzz {
namespace {

void check_trace(const replay::Trace& trace) {
  check(!trace.requests.empty() && trace.requests[0].arrival_s == 0, "a trace starts at 0");
  double last_s = 0;
  for (const replay::TraceRequest& request : trace.requests) {
    check(std::isfinite(request.arrival_s) && request.arrival_s >= last_s, "arrivals are in order");
    last_s = request.arrival_s;
    check(request.prompt_tokens > 0 && request.output_tokens > 0, "a request has tokens");
    check(request.block_ids.size() * trace.block_tokens <
              size_t{request.prompt_tokens} + trace.block_tokens,
          "blocks lie within the prompt");
  }
}

}  // namespace

void test(std::string_view input) {
  auto trace = replay::parse_trace(input, "calls.jsonl", replay::kTraceBlockTokens);
  if (!trace) return check(trace.error().starts_with("calls.jsonl"), "an error names the file");
  check_trace(*trace);
  replay::spread_bursts(*trace);
  check_trace(*trace);
}

}  // namespace warmroute::fuzz
