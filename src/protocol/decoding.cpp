#include "protocol/decoding.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <limits>
#include <memory>

#include "lib/base/text.h"

namespace warmroute {
namespace {

constexpr size_t kMaxLayers = 4;
constexpr size_t kFirstCapacity = 16384;

// What one call of a decoder did.
enum class Step { more, finished, damaged };

// Both decoders cut what they read off `input`, and write to the spare room of `output`.
class Inflater {
 public:
  static constexpr int kGzip = 16 + MAX_WBITS;

  explicit Inflater(int window_bits) { inflateInit2(&stream_, window_bits); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  Step step(std::string_view& input, Bytes& output) {
    constexpr size_t kMostAtOnce = std::numeric_limits<uInt>::max();
    const size_t offered = std::min(input.size(), kMostAtOnce);
    const size_t room = std::min(output.spare().size(), kMostAtOnce);
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(output.spare().data());
    stream_.avail_out = room;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    input.remove_prefix(offered - stream_.avail_in);
    output.commit(room - stream_.avail_out);
    if (status != Z_STREAM_END) return status == Z_OK ? Step::more : Step::damaged;
    inflateReset(&stream_);  // another member may follow
    return input.empty() ? Step::finished : Step::more;
  }

 private:
  z_stream stream_{};
};

class ZstdDecoder {
 public:
  Step step(std::string_view& input, Bytes& output) {
    if (!context_) return Step::damaged;
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.spare().data(), output.spare().size(), 0};
    const size_t wanted = ZSTD_decompressStream(context_.get(), &out, &in);
    input.remove_prefix(in.pos);
    output.commit(out.pos);
    if (ZSTD_isError(wanted) || (in.pos == 0 && out.pos == 0)) return Step::damaged;
    return wanted == 0 && input.empty() ? Step::finished : Step::more;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

auto refuse(int status, const std::string& message) {
  return fail(openai_error(status, "invalid_request_error", message));
}

auto too_large(size_t max_bytes) {
  return refuse(413, "The request body is larger than " + std::to_string(max_bytes) +
                         " bytes once it is decoded.");
}

// What one layer may use, while the layer before it is still held.
struct Room {
  size_t max_bytes;
  const MemoryGrant& grant;
  size_t held_bytes = 0;

  Result<void, ApiError> reserve(Bytes& output, size_t capacity) const {
    auto granted = grant ? grant(held_bytes + capacity) : Result<void, ApiError>();
    if (granted) output.reserve(capacity);
    return granted;
  }
};

template <class Decoder>
Result<Bytes, ApiError> decode_with(Decoder decoder, std::string_view encoding,
                                    std::string_view input, const Room& room) {
  Bytes output;
  for (Step step = Step::more; step != Step::finished;) {
    if (output.spare().empty()) {
      // One byte past the bound tells a body that fits from one that does not.
      const size_t capacity =
          std::min(std::max(2 * output.size(), kFirstCapacity), room.max_bytes) + 1;
      if (auto grown = room.reserve(output, capacity); !grown)
        return fail(std::move(grown.error()));
    }
    step = decoder.step(input, output);
    if (output.size() > room.max_bytes) return too_large(room.max_bytes);
    if (step == Step::damaged) {
      return refuse(400, "The request body is not valid " + std::string(encoding) + " data.");
    }
  }
  return output;
}

// "deflate" means zlib's format, but some clients leave its header out.
bool has_zlib_header(std::string_view data) {
  if (data.size() < 2) return false;
  const unsigned header = static_cast<uint8_t>(data[0]) << 8 | static_cast<uint8_t>(data[1]);
  return (header >> 8 & 0x0f) == Z_DEFLATED && header % 31 == 0;
}

Result<Bytes, ApiError> decode_layer(std::string_view encoding, std::string_view input,
                                     const Room& room) {
  const auto is = [&](std::string_view name) { return equals_ignoring_case(encoding, name); };
  if (is("gzip") || is("x-gzip")) {
    return decode_with(Inflater(Inflater::kGzip), "gzip", input, room);
  }
  if (is("deflate")) {
    const int window_bits = has_zlib_header(input) ? MAX_WBITS : -MAX_WBITS;
    return decode_with(Inflater(window_bits), "deflate", input, room);
  }
  if (is("zstd")) return decode_with(ZstdDecoder(), "zstd", input, room);
  if (!is("identity") && !is("")) {
    return refuse(415, "Content-Encoding '" + std::string(encoding) +
                           "' is not supported. Use gzip, deflate or zstd.");
  }
  if (input.size() > room.max_bytes) return too_large(room.max_bytes);
  Bytes copy;
  if (auto grown = room.reserve(copy, input.size()); !grown) return fail(std::move(grown.error()));
  copy.append(input);
  return copy;
}

}  // namespace

Result<Bytes, ApiError> decode_body(std::string_view content_encoding, std::string_view body,
                                    size_t max_bytes, const MemoryGrant& grant) {
  std::vector<std::string_view> layers = split(content_encoding, ',');
  if (layers.size() > kMaxLayers) {
    return refuse(415, "Content-Encoding '" + std::string(content_encoding) + "' lists more than " +
                           std::to_string(kMaxLayers) + " encodings.");
  }
  auto decoded = decode_layer(layers.empty() ? "" : layers.back(), body, {max_bytes, grant});
  for (size_t left = layers.size(); decoded && left > 1; --left) {
    decoded = decode_layer(layers[left - 2], decoded->view(), {max_bytes, grant, decoded->size()});
  }
  return decoded;
}

}  // namespace warmroute
