#include "lib/http/body_decoder.h"

#include <algorithm>
#include <cstring>

#include "lib/base/text.h"

namespace warmroute::http {
namespace {

constexpr uint32_t kMaxFramingBytes = 16 << 10;
constexpr uint64_t kMaxChunkBytes = uint64_t{1} << 56;

}  // namespace

BodyDecoder::BodyDecoder(const RequestHead& head) { expect(head, State::done); }

BodyDecoder::BodyDecoder(const ResponseHead& head) {
  if (status_has_body(head.status)) expect(head, State::until_close);
}

void BodyDecoder::expect(const Head& head, State without_framing) {
  remaining_ = head.content_length.value_or(0);
  if (head.chunked) {
    state_ = State::size_start;
  } else if (head.content_length) {
    state_ = remaining_ > 0 ? State::counted : State::done;
  } else {
    state_ = without_framing;
  }
}

std::optional<BodyDecoder::Step> BodyDecoder::decode(std::span<char> input) {
  if (state_ == State::until_close) return Step{input.size(), input.size()};
  Step step;
  while (step.consumed < input.size() && state_ != State::done) {
    if (state_ == State::counted || state_ == State::data) {
      size_t count = std::min<uint64_t>(remaining_, input.size() - step.consumed);
      if (step.produced != step.consumed) {
        std::memmove(&input[step.produced], &input[step.consumed], count);
      }
      step.consumed += count;
      step.produced += count;
      framing_bytes_ = 0;
      remaining_ -= count;
      if (remaining_ == 0) state_ = state_ == State::counted ? State::done : State::data_cr;
    } else {
      state_ = after_framing_byte(input[step.consumed++]);
      if (state_ == State::broken || ++framing_bytes_ > kMaxFramingBytes) return std::nullopt;
    }
  }
  return step;
}

bool BodyDecoder::end_at_close() {
  if (state_ == State::until_close) state_ = State::done;
  return done();
}

BodyDecoder::State BodyDecoder::after_framing_byte(char c) {
  auto on = [c](char expected, State next) { return c == expected ? next : State::broken; };
  switch (state_) {
    case State::size_start:
    case State::size:
      if (int digit = hex_value(c); digit >= 0) {
        remaining_ = remaining_ * 16 + digit;
        return remaining_ < kMaxChunkBytes ? State::size : State::broken;
      }
      if (state_ == State::size_start) return State::broken;
      return c == ';' ? State::extension : on('\r', State::size_lf);
    case State::extension:
      return c == '\r' || c == '\n' ? on('\r', State::size_lf) : State::extension;
    case State::size_lf:
      return on('\n', remaining_ > 0 ? State::data : State::trailer_start);
    case State::data_cr:
      return on('\r', State::data_lf);
    case State::data_lf:
      return on('\n', State::size_start);
    case State::trailer_start:
      return c == '\r' || c == '\n' ? on('\r', State::last_lf) : State::trailer;
    case State::trailer:
      return c == '\r' || c == '\n' ? on('\r', State::trailer_lf) : State::trailer;
    case State::trailer_lf:
      return on('\n', State::trailer_start);
    case State::last_lf:
      return on('\n', State::done);
    default:
      return State::broken;
  }
}

}  // namespace warmroute::http
