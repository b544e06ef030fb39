#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "protocol/multipart.h"

namespace warmroute {

// Reads a multipart/form-data body that comes in pieces, and holds little more than one of them.
class FormStream {
 public:
  struct Listener {
    std::function<void(const FormPart&)>
        on_part;  // its content is empty, and marks where it starts
    std::function<void(std::string_view)> on_content;
  };

  FormStream(std::string_view content_type, Listener listener);

  // The listener gets views into `piece`, unless bytes of an earlier piece were held back. False
  // once the form is known to be malformed.
  bool feed(std::string_view piece);
  bool ended() const { return state_ == State::ended; }

 private:
  enum class State { preamble, head, content, ended, malformed };

  // Each is false if it needs more bytes.
  bool take_head(std::string_view& text);
  bool take_content(std::string_view& text);

  const std::string delimiter_;
  const Listener listener_;
  State state_;
  std::string unread_;
};

}  // namespace warmroute
