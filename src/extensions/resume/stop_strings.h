#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/json/json_view.h"

namespace warmroute::resume {

// vLLM's rules for `stop`. The router applies them to a continued answer, because an engine looks
// only at what it wrote itself, and would miss a stop string that lies across the seam.
class StopStrings {
 public:
  struct Match {
    size_t text_end;  // where the answer ends
    std::string_view stop;
  };

  // Nothing if there are too many to search for at every token.
  static std::optional<StopStrings> read(JsonValue stop, bool kept_in_output);

  // The stop string that is completed first, among those that end after `searched`.
  std::optional<Match> find(std::string_view text, size_t searched) const;
  // How many characters at the end of an unfinished answer are not sent yet.
  size_t held_characters() const { return held_characters_; }
  size_t longest_bytes() const { return longest_bytes_; }

 private:
  std::vector<std::string> stops_;
  bool kept_in_output_ = false;
  size_t held_characters_ = 0;
  size_t longest_bytes_ = 0;
};

size_t count_characters(std::string_view utf8);
std::string_view without_last_characters(std::string_view utf8, size_t count);

}  // namespace warmroute::resume
