#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "protocol/request.h"

namespace warmroute::pii {

// All the text of a body, as lines of "key: value", in windows that overlap. It knows no API's
// fields, so a new field cannot slip past it, and it holds one window however large the body is.
class RequestText {
 public:
  static constexpr size_t kWindowBytes = 64 << 10;
  // More than the longest finding with the words that announce it.
  static constexpr size_t kOverlapBytes = 512;

  explicit RequestText(Request request);

  // The next window, which is valid until the next call. Empty at the end.
  std::string_view next();

 private:
  bool take_json_piece();
  bool take_form_piece();
  void keep_overlap();

  Request request_;
  std::string_view json_;  // what is left of it
  size_t depth_ = 0;
  std::string_view key_;    // of the value that comes next
  size_t form_pieces_ = 0;  // taken so far

  std::string_view piece_;  // what is left of the key or value being read
  std::string_view after_piece_;
  std::string window_;
};

}  // namespace warmroute::pii
