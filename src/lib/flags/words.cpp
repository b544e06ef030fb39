#include "lib/flags/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "lib/base/text.h"

namespace warmroute::flags {
namespace {

// Case and the choice of '-' or '_' cost nothing.
std::string fold(std::string_view word) {
  std::string folded;
  for (char c : word) folded += c == '_' ? '-' : to_lower(c);
  return folded.erase(0, folded.find_first_not_of('-'));
}

// Insertions, deletions, replacements and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string join(std::span<const std::string> items, std::string_view separator) {
  return fmt::to_string(fmt::join(items, separator));
}

std::string suggestion(std::string_view given, std::span<const std::string> known) {
  constexpr size_t kLongestCompared = 100;
  constexpr size_t kShortestPart = 4;
  std::string word = fold(given.substr(0, kLongestCompared));
  const std::string* nearest = nullptr;
  size_t least = SIZE_MAX;
  for (const std::string& candidate : known) {
    std::string folded = fold(candidate);
    size_t distance = edit_distance(word, folded);
    bool is_typo = distance <= std::max<size_t>(1, word.size() / 3);
    bool is_part = word.size() >= kShortestPart && folded.find(word) != std::string::npos;
    if ((is_typo || is_part) && distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest == nullptr ? "" : fmt::format(". Did you mean '{}'?", *nearest);
}

std::string not_a_choice(std::string_view given, std::span<const std::string> choices) {
  return fmt::format("'{}' is not one of {}{}", given, join(choices, ", "),
                     suggestion(given, choices));
}

}  // namespace warmroute::flags
