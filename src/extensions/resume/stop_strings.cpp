#include "extensions/resume/stop_strings.h"

#include <algorithm>

namespace warmroute::resume {
namespace {

constexpr size_t kMaxStopListBytes = 2048;

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace

std::optional<StopStrings> StopStrings::read(JsonValue stop, bool kept_in_output) {
  if (stop.raw().size() > kMaxStopListBytes) return std::nullopt;
  StopStrings strings;
  strings.kept_in_output_ = kept_in_output;
  auto add = [&](JsonValue value) {
    std::string text = value.string().value_or("");
    if (count_characters(text) == 0) return;
    if (!kept_in_output) {
      strings.held_characters_ = std::max(strings.held_characters_, count_characters(text) - 1);
    }
    strings.longest_bytes_ = std::max(strings.longest_bytes_, text.size());
    strings.stops_.push_back(std::move(text));
  };
  add(stop);
  for (JsonValue each : stop.elements()) add(each);
  return strings;
}

std::optional<StopStrings::Match> StopStrings::find(std::string_view text, size_t searched) const {
  std::optional<Match> first;
  size_t first_end = SIZE_MAX;
  for (const std::string& stop : stops_) {
    const size_t start = text.find(stop, searched - std::min(searched, stop.size() - 1));
    if (start == text.npos || start + stop.size() >= first_end) continue;
    first_end = start + stop.size();
    first = Match{kept_in_output_ ? first_end : start, stop};
  }
  return first;
}

size_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, starts_character);
}

std::string_view without_last_characters(std::string_view utf8, size_t count) {
  for (; count > 0 && !utf8.empty(); utf8.remove_suffix(1)) {
    if (starts_character(utf8.back())) --count;
  }
  return utf8;
}

}  // namespace warmroute::resume
