#include "simulation/replay/trace.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "lib/base/text.h"

namespace warmroute::replay {
namespace {

using Object = simdjson::dom::object;

constexpr double kMaxTokens = 1e9;
constexpr double kMaxTimestampMs = 1e15;
constexpr double kMaxPauseMs = 1e9;
constexpr double kMaxSpanSeconds = 366 * 86400;

Result<double> number(const Object& line, std::string_view key, double most) {
  double value = 0;
  if (line[key].error() != simdjson::SUCCESS) return fail(fmt::format("\"{}\" is missing", key));
  if (line[key].get(value) != simdjson::SUCCESS || value < 0 || value > most) {
    return fail(fmt::format("\"{}\" must be a number from 0 to {}", key, most));
  }
  return value;
}

// An engine reads and writes at least one token.
Result<uint32_t> token_count(const Object& line, std::string_view key) {
  auto count = number(line, key, kMaxTokens);
  if (!count) return fail(count.error());
  if (*count != std::floor(*count)) return fail(fmt::format("\"{}\" must be a whole number", key));
  return std::max(static_cast<uint32_t>(*count), 1U);
}

Result<std::vector<uint64_t>> block_ids(const Object& line) {
  const char* mistake = "\"hash_ids\" must be an array of integers";
  simdjson::dom::array array;
  if (line["hash_ids"].get(array) != simdjson::SUCCESS) return fail(mistake);
  std::vector<uint64_t> ids;
  for (simdjson::dom::element id : array) {
    if (!id.is_uint64() && !id.is_int64()) return fail(mistake);
    ids.push_back(id.is_uint64() ? id.get_uint64().value_unsafe() : id.get_int64().value_unsafe());
  }
  return ids;
}

template <class T>
bool read_if_present(const Object& line, std::string_view key, T& target) {
  return line[key].error() != simdjson::SUCCESS || line[key].get(target) == simdjson::SUCCESS;
}

Result<TraceRequest> parse_request(simdjson::dom::parser& parser, std::string_view text,
                                   uint32_t block_tokens) {
  Object line;
  if (parser.parse(text.data(), text.size()).get(line) != simdjson::SUCCESS) {
    return fail("this is not a JSON object");
  }
  auto prompt_tokens = token_count(line, "input_length");
  if (!prompt_tokens) return fail(prompt_tokens.error());
  auto output_tokens = token_count(line, "output_length");
  if (!output_tokens) return fail(output_tokens.error());
  auto timestamp_ms = number(line, "timestamp", kMaxTimestampMs);
  if (!timestamp_ms) return fail(timestamp_ms.error());
  auto ids = block_ids(line);
  if (!ids) return fail(ids.error());
  if (ids->size() > (*prompt_tokens + block_tokens - 1) / block_tokens) {
    return fail(
        fmt::format("{} \"hash_ids\" are too many for {} tokens in blocks of {}. If the trace's "
                    "blocks are smaller, set --block-tokens",
                    ids->size(), *prompt_tokens, block_tokens));
  }
  TraceRequest request{*timestamp_ms / 1000, *prompt_tokens, *output_tokens, std::move(*ids)};
  if (!read_if_present(line, "stream", request.streaming)) {
    return fail("\"stream\" must be true or false");
  }
  if (!read_if_present(line, "priority", request.priority)) {
    return fail("\"priority\" must be an integer");
  }
  for (auto [key, id] : {std::pair{"adapter", &request.adapter},
                         {"turn_id", &request.turn_id},
                         {"follows", &request.follows}}) {
    if (!read_if_present(line, key, *id))
      return fail(fmt::format("\"{}\" must be a whole number from 0", key));
  }
  if (line["pause"].error() == simdjson::SUCCESS) {
    auto pause_ms = number(line, "pause", kMaxPauseMs);
    if (!pause_ms) return fail(pause_ms.error());
    request.pause_s = *pause_ms / 1000;
  }
  return request;
}

}  // namespace

Result<Trace> parse_trace(std::string_view text, std::string_view origin, uint32_t block_tokens) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return fail(fmt::format("{} is UTF-16; a trace must be UTF-8", origin));
  }
  text = without_byte_order_mark(text);
  Trace trace{.block_tokens = block_tokens};
  simdjson::dom::parser parser;
  for (size_t line_number = 1; !text.empty(); ++line_number) {
    const size_t length = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trim(text.substr(0, length));
    text.remove_prefix(std::min(text.size(), length + (text.substr(length, 2) == "\r\n" ? 2 : 1)));
    if (line.empty()) continue;
    auto request = parse_request(parser, line, block_tokens);
    if (!request) return fail(fmt::format("{}:{}: {}", origin, line_number, request.error()));
    if (!trace.requests.empty() &&
        std::abs(request->arrival_s - trace.requests[0].arrival_s) > kMaxSpanSeconds) {
      return fail(fmt::format("{}:{}: \"timestamp\" is over a year from the first, in milliseconds",
                              origin, line_number));
    }
    trace.requests.push_back(std::move(*request));
  }
  if (trace.requests.empty()) return fail(fmt::format("{} has no requests", origin));
  trace.first_timestamp = 1000 * trace.requests.front().arrival_s;
  sort_by_arrival(trace);
  return trace;
}

std::vector<std::vector<size_t>> followers_of(const Trace& trace) {
  std::vector<std::vector<size_t>> followers(trace.requests.size());
  std::unordered_map<uint64_t, size_t> index_of;
  for (size_t i = 0; i < trace.requests.size(); ++i) {
    const TraceRequest& request = trace.requests[i];
    const auto earlier = index_of.find(request.follows);
    if (earlier != index_of.end()) followers[earlier->second].push_back(i);
    if (request.turn_id != 0) index_of[request.turn_id] = i;
  }
  return followers;
}

void sort_by_arrival(Trace& trace) {
  // std::stable_sort does not compile cleanly with clang 19 and libstdc++ 12.
  std::multimap<double, TraceRequest> sorted;
  for (TraceRequest& request : trace.requests)
    sorted.emplace(request.arrival_s, std::move(request));
  trace.requests.clear();
  for (auto& [arrival_s, request] : sorted) {
    request.arrival_s -= sorted.begin()->first;
    trace.requests.push_back(std::move(request));
  }
}

void spread_bursts(Trace& trace) {
  std::vector<TraceRequest>& requests = trace.requests;
  for (size_t first = 0, next = 1; next < requests.size(); ++next) {
    const double gap_s = requests[next].arrival_s - requests[first].arrival_s;
    if (gap_s == 0) continue;
    for (size_t i = first; i < next; ++i) {
      requests[i].arrival_s += gap_s * (i - first) / (next - first);
    }
    first = next;
  }
}

void silence_share(Trace& trace, double share) {
  constexpr double kGoldenRatio = 0.6180339887498949;  // its multiples fall into no period
  for (size_t i = 0; i < trace.requests.size(); ++i) {
    if (std::fmod(i * kGoldenRatio, 1.0) < share) trace.requests[i].streaming = false;
  }
}

}  // namespace warmroute::replay
