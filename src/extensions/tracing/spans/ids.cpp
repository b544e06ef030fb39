#include "extensions/tracing/spans/ids.h"

#include <cstring>

#include "lib/base/uuid.h"

namespace warmroute::spans {
namespace {

template <class AnyId>
AnyId random_id() {
  uint64_t words[sizeof(AnyId) / sizeof(uint64_t)];
  for (uint64_t& word : words) word = std::max<uint64_t>(random_bits(), 1);
  AnyId id;
  std::memcpy(id.raw.data(), words, sizeof words);
  return id;
}

}  // namespace

TraceId random_trace_id() { return random_id<TraceId>(); }
SpanId random_span_id() { return random_id<SpanId>(); }

}  // namespace warmroute::spans
