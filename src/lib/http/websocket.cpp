#include "lib/http/websocket.h"

#include <algorithm>

namespace warmroute::http::websocket {
namespace {

constexpr uint8_t kHighBit = 0x80;  // FIN in a head's first byte, and MASK in its second
constexpr uint8_t kSizeInTwoBytes = 126;
constexpr uint8_t kSizeInEightBytes = 127;
constexpr size_t kMaxControlPayloadBytes = 125;

void append_number(std::string& out, uint64_t number, int bytes) {
  while (--bytes >= 0) out += static_cast<char>(number >> (8 * bytes));
}

}  // namespace

FrameScanner::Step FrameScanner::take(std::string_view& input) {
  if (between_frames()) frame_.reset();
  size_t head_bytes = 0;
  while (!frame_ && head_bytes < input.size()) {
    head_ += input[head_bytes++];
    read_head();
  }
  Step step;
  if (frame_) {
    step.payload = input.substr(head_bytes, std::min<uint64_t>(remaining_, input.size()));
    remaining_ -= step.payload.size();
    step.ends_frame = remaining_ == 0;
  }
  if (step.ends_frame) head_.clear();
  step.raw = input.substr(0, head_bytes + step.payload.size());
  input.remove_prefix(step.raw.size());
  return step;
}

void FrameScanner::read_head() {
  if (head_.size() < 2) return;
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(head_[at]); };
  const bool is_masked = byte(1) >= kHighBit;
  const uint8_t size = byte(1) % kHighBit;
  const size_t size_end = size == kSizeInEightBytes ? 10 : size == kSizeInTwoBytes ? 4 : 2;
  if (head_.size() < size_end + (is_masked ? sizeof(Mask) : 0)) return;

  Frame frame{.opcode = static_cast<Opcode>(byte(0) & 0x0f),
              .is_last = byte(0) >= kHighBit,
              .size = size < kSizeInTwoBytes ? size : 0U};
  for (size_t at = 2; at < size_end; ++at) frame.size = frame.size << 8 | byte(at);
  if (is_masked) head_.copy(frame.mask.emplace().data(), sizeof(Mask), size_end);
  remaining_ = frame.size;
  frame_ = frame;
}

std::string masked(std::string_view payload, const std::optional<Mask>& mask) {
  std::string result(payload);
  for (size_t at = 0; mask && at < result.size(); ++at) result[at] ^= (*mask)[at % mask->size()];
  return result;
}

std::string encode(Opcode opcode, std::string_view payload, const std::optional<Mask>& mask) {
  std::string frame(1, static_cast<char>(kHighBit | static_cast<uint8_t>(opcode)));
  const uint8_t mask_bit = mask ? kHighBit : 0;
  if (payload.size() < kSizeInTwoBytes) {
    frame += static_cast<char>(mask_bit | payload.size());
  } else {
    const bool is_short = payload.size() <= UINT16_MAX;
    frame += static_cast<char>(mask_bit | (is_short ? kSizeInTwoBytes : kSizeInEightBytes));
    append_number(frame, payload.size(), is_short ? 2 : 8);
  }
  if (mask) frame.append(mask->data(), mask->size());
  return frame + masked(payload, mask);
}

std::string close_frame(uint16_t code, std::string_view reason, const std::optional<Mask>& mask) {
  std::string payload;
  append_number(payload, code, 2);
  payload += reason.substr(0, kMaxControlPayloadBytes - payload.size());
  return encode(Opcode::close, payload, mask);
}

}  // namespace warmroute::http::websocket
