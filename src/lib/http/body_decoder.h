#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "lib/http/message.h"

namespace warmroute::http {

// Takes the framing off a body, in place and under any split of the input.
class BodyDecoder {
 public:
  struct Step {
    size_t consumed = 0;  // the rest of the input belongs to the next message
    size_t produced = 0;  // body bytes, now at the start of the input
  };

  BodyDecoder() = default;
  explicit BodyDecoder(const RequestHead& head);
  explicit BodyDecoder(const ResponseHead& head);

  // Nothing if the chunked framing is broken.
  std::optional<Step> decode(std::span<char> input);

  // The peer has closed. True if that is how this body ends.
  bool end_at_close();
  bool done() const { return state_ == State::done; }

 private:
  enum class State {
    done,
    counted,
    until_close,
    size_start,
    size,
    extension,
    size_lf,
    data,
    data_cr,
    data_lf,
    trailer_start,
    trailer,
    trailer_lf,
    last_lf,
    broken,
  };

  void expect(const Head& head, State without_framing);
  State after_framing_byte(char c);

  State state_ = State::done;
  uint64_t remaining_ = 0;
  uint32_t framing_bytes_ = 0;  // since the last body byte
};

}  // namespace warmroute::http
