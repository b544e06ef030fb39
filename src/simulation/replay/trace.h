#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "lib/base/result.h"
#include "placement/facts.h"

namespace warmroute::replay {

inline constexpr uint32_t kTraceBlockTokens = 512;

struct TraceRequest {
  double arrival_s = 0;
  uint32_t prompt_tokens = 0;
  uint32_t output_tokens = 0;
  // One for each block from the prompt's start; the last block may be partial. Equal runs of ids
  // from the start mean equal text. Tokens past the last id are shared with no other prompt.
  std::vector<uint64_t> block_ids;
  bool streaming = true;
  int64_t priority = 0;
  TenantShare tenant;
  uint64_t adapter = 0;
  // With `follows`, it is sent `pause_s` after the request with that `turn_id` has ended.
  uint64_t turn_id = 0;
  uint64_t follows = 0;
  double pause_s = 0;
};

// Not empty, in order of arrival, and starting at 0.
struct Trace {
  uint32_t block_tokens = kTraceBlockTokens;
  std::vector<TraceRequest> requests;
  double first_timestamp = 0;  // as the file has it
};

// Reads Mooncake's format. An error names `origin` and the line.
Result<Trace> parse_trace(std::string_view text, std::string_view origin, uint32_t block_tokens);

// For each request, the later ones that follow it. One that names no earlier request follows none.
std::vector<std::vector<size_t>> followers_of(const Trace& trace);

void sort_by_arrival(Trace& trace);
// Spaces requests that have the same timestamp evenly until the next one.
void spread_bursts(Trace& trace);
// Makes `share` of the requests, picked without regard to their content, not stream.
void silence_share(Trace& trace, double share);

}  // namespace warmroute::replay
