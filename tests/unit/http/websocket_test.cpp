#include "lib/http/websocket.h"

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

namespace warmroute::http::websocket {
namespace {

using Frames = std::vector<std::pair<Opcode, std::string>>;

constexpr Mask kMask = {0x37, static_cast<char>(0xfa), 0x21, 0x3d};

Frames scan_frames(std::string_view bytes, size_t piece_size) {
  FrameScanner scanner;
  Frames frames;
  std::string payload;
  std::string raw;
  for (size_t at = 0; at < bytes.size(); at += piece_size) {
    for (std::string_view piece = bytes.substr(at, piece_size); !piece.empty();) {
      const FrameScanner::Step step = scanner.take(piece);
      payload += step.payload;
      raw += step.raw;
      EXPECT_EQ(scanner.between_frames(), step.ends_frame);
      if (!step.ends_frame) continue;
      frames.emplace_back(scanner.frame()->opcode,
                          masked(std::exchange(payload, {}), scanner.frame()->mask));
    }
  }
  EXPECT_EQ(raw, bytes);
  return frames;
}

TEST(WebSocket, EncodesTheExamplesOfRfc6455) {
  EXPECT_EQ(encode(Opcode::text, "Hello"), "\x81\x05Hello");
  EXPECT_EQ(encode(Opcode::text, "Hello", kMask), "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
  EXPECT_EQ(encode(Opcode::binary, std::string(256, 'x')).substr(0, 4),
            std::string("\x82\x7e\x01\x00", 4));
  EXPECT_EQ(encode(Opcode::binary, std::string(65536, 'x')).substr(0, 10),
            std::string("\x82\x7f\0\0\0\0\0\x01\0\0", 10));
}

TEST(WebSocket, FindsFramesOfEverySizeUnderAnySplit) {
  Frames frames;
  std::string bytes;
  for (const size_t size : {0, 1, 125, 126, 65535, 65536, 0}) {
    frames.emplace_back(Opcode::text, std::string(size, 'a'));
    frames.emplace_back(Opcode::binary, std::string(size, 'b'));
    bytes += encode(Opcode::text, std::string(size, 'a'));
    bytes += encode(Opcode::binary, std::string(size, 'b'), kMask);
  }
  for (const size_t piece_size : {1, 3, 7, 1000, 1 << 20}) {
    EXPECT_EQ(scan_frames(bytes, piece_size), frames) << piece_size;
  }
}

TEST(WebSocket, CutsTheReasonOfACloseToFit) {
  EXPECT_EQ(scan_frames(close_frame(kInternalError, std::string(200, 'r')), 5),
            (Frames{{Opcode::close, "\x03\xf3" + std::string(123, 'r')}}));
}

}  // namespace
}  // namespace warmroute::http::websocket
