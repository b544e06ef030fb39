#include "extensions/tracing/spans/trace.h"

namespace warmroute::spans {

std::string_view name_of(http::Fault fault) {
  constexpr std::string_view kNames[] = {"unreachable", "exhausted", "disconnected", "timed_out",
                                         "malformed",   "too_large", "cancelled"};
  static_assert(std::size(kNames) == static_cast<size_t>(http::Fault::cancelled) + 1);
  return kNames[static_cast<size_t>(fault)];
}

std::string_view name_of(Stage stage) {
  if (stage == Stage::whole) return {};
  return stage == Stage::prefill ? "prefill" : "decode";
}

}  // namespace warmroute::spans
