#pragma once

#include <span>
#include <string_view>

#include "extensions/pii/types.h"

namespace warmroute::pii {

// What a pattern matched, and the few words on either side.
struct Match {
  std::string_view before;
  std::string_view text;
  std::string_view after;
};

// The pattern finds candidates, and `accepts` drops false ones. The search goes on from just
// after a refused match's start, so a pattern must not be able to match long text at every offset.
// An underscore at either end, as in _emphasis_ or a file's name, is not part of the match.
struct Rule {
  Type type;
  const char* pattern;  // for RE2, over bytes
  bool (*accepts)(const Match& match);
};

std::span<const Rule> rules();

}  // namespace warmroute::pii
