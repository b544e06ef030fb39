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

std::string_view reportable(std::string_view text, size_t max_bytes, std::string& storage) {
  const std::string_view start = text.substr(0, max_bytes);
  unsigned char bits = 0;
  for (unsigned char c : start) bits |= c;
  if (bits < 0x80) return start;
  storage.clear();
  while (!text.empty()) {
    const size_t length = utf8_character_length(text);
    const std::string_view character = length > 0 ? text.substr(0, length) : "\uFFFD";
    if (storage.size() + character.size() > max_bytes) break;
    storage += character;
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return storage;
}

}  // namespace warmroute::spans
