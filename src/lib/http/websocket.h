#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// As much of RFC 6455 as a relay needs. The two ends check the rest.
namespace warmroute::http::websocket {

enum class Opcode : uint8_t { continuation = 0, text = 1, binary = 2, close = 8 };
using Mask = std::array<char, 4>;

inline constexpr uint16_t kGoingAway = 1001;
inline constexpr uint16_t kInternalError = 1011;

struct Frame {
  Opcode opcode = Opcode::continuation;
  bool is_last = false;  // of its message
  std::optional<Mask> mask;
  uint64_t size = 0;  // of the payload

  bool is_control() const { return opcode >= Opcode::close; }
};

// Follows the frames of one direction, under any split of the input. It keeps no payload.
class FrameScanner {
 public:
  struct Step {
    std::string_view raw;      // all that was taken
    std::string_view payload;  // the part of that which is payload, still masked
    bool ends_frame = false;
  };

  // Takes bytes from the front of `input`, up to the end of a frame.
  Step take(std::string_view& input);

  // The frame of the last step. Null while its head is incomplete.
  const Frame* frame() const { return frame_ ? &*frame_ : nullptr; }
  bool between_frames() const { return head_.empty(); }

 private:
  void read_head();

  std::string head_;
  std::optional<Frame> frame_;
  uint64_t remaining_ = 0;
};

// Masks a whole payload, or unmasks it.
std::string masked(std::string_view payload, const std::optional<Mask>& mask);
// A whole message in one frame.
std::string encode(Opcode opcode, std::string_view payload, const std::optional<Mask>& mask = {});
// `reason` must be ASCII, since it is cut to fit.
std::string close_frame(uint16_t code, std::string_view reason,
                        const std::optional<Mask>& mask = {});

}  // namespace warmroute::http::websocket
