#pragma once

#include <cstddef>
#include <string_view>

#include "lib/http/message.h"
#include "lib/net/error.h"

namespace warmroute::http {

// Finds the blank line that ends a head, as the head arrives in pieces.
class HeadScanner {
 public:
  // `received` is all that has come so far. Gives the head's length, or 0 if more is needed.
  IoResult<size_t> scan(std::string_view received);

 private:
  size_t line_start_ = 0;
  size_t scanned_ = 0;
};

// These fill a head from its `storage`, and refuse any framing that two parsers could read
// differently.
IoResult<> parse_head(RequestHead& head);
IoResult<> parse_head(ResponseHead& head);

// Sets the path and the query from the target.
void split_target(RequestHead& head);

}  // namespace warmroute::http
