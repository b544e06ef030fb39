#include "protocol/decoding.h"

#define ZLIB_CONST
#include <gtest/gtest.h>
#include <zlib.h>
#include <zstd.h>

namespace warmroute {
namespace {

std::string deflated(std::string_view text, int window_bits) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string out(deflateBound(&stream, text.size()), 0);
  stream.next_in = reinterpret_cast<const Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

std::string gzip(std::string_view text) { return deflated(text, 31); }

std::string zstd(std::string_view text) {
  std::string out(ZSTD_compressBound(text.size()), 0);
  out.resize(ZSTD_compress(out.data(), out.size(), text.data(), text.size(), 1));
  return out;
}

std::vector<std::pair<std::string, std::string>> encodings_of(std::string_view text) {
  return {{"gzip", gzip(text)},
          {"X-GZIP", gzip(text.substr(0, 1)) + gzip(text.substr(1))},
          {"deflate", deflated(text, 15)},
          {"deflate", deflated(text, -15)},
          {"zstd", zstd(text)},
          {"zstd", zstd(text.substr(0, 1)) + zstd(text.substr(1))},
          {"identity, gzip, zstd", zstd(gzip(text))}};
}

int status_of(const Result<Bytes, ApiError>& decoded) {
  return decoded ? 200 : decoded.error().status;
}

TEST(Decoding, DecodesUpToTheBoundAndNoFurther) {
  for (size_t size : {100, 16384, 16385, 300000}) {
    const std::string text = std::string(size - 1, 'a') + "z";
    for (const auto& [encoding, body] : encodings_of(text)) {
      EXPECT_EQ(decode_body(encoding, body, size).value().view(), text) << encoding;
      EXPECT_EQ(decode_body(encoding, body, SIZE_MAX).value().size(), size) << encoding;
      EXPECT_EQ(status_of(decode_body(encoding, body, size - 1)), 413) << encoding;
    }
  }
}

TEST(Decoding, StopsWhenItIsRefusedMemory) {
  const MemoryGrant grant = [](size_t bytes) -> Result<void, ApiError> {
    if (bytes > 100'000) return fail(ApiError{503});
    return {};
  };
  for (const auto& [size, status] : {std::pair(20'000, 200), std::pair(100'001, 503)}) {
    for (const auto& [encoding, body] : encodings_of(std::string(size, 'a'))) {
      EXPECT_EQ(status_of(decode_body(encoding, body, SIZE_MAX, grant)), status) << encoding;
    }
  }
}

TEST(Decoding, RefusesDamagedData) {
  for (const auto& [encoding, body] : encodings_of(std::string(500, 'a'))) {
    for (const std::string& damaged :
         {body.substr(0, body.size() - 1), body + "??", std::string()}) {
      EXPECT_EQ(status_of(decode_body(encoding, damaged, 1000)), 400) << encoding;
    }
  }
}

TEST(Decoding, NamesAnEncodingThatItDoesNotKnow) {
  const ApiError error = decode_body("br", "x", 1000).error();
  EXPECT_EQ(error.status, 415);
  EXPECT_NE(error.body.find("'br'"), std::string::npos);
  EXPECT_EQ(status_of(decode_body("gzip,gzip,gzip,gzip,gzip", "x", 1000)), 415);
}

}  // namespace
}  // namespace warmroute
