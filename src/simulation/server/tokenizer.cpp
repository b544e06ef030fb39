#include "simulation/server/tokenizer.h"

namespace warmroute::sim {
namespace {

constexpr size_t kPieceBytes = 4;
constexpr uint32_t kAsciiBits = 7;
constexpr uint32_t kAsciiMask = (1U << kAsciiBits) - 1;
constexpr uint32_t kSingleByte = 1U << (kPieceBytes * kAsciiBits);

constexpr std::string_view kSpecialTexts[kFirstTextToken] = {"", "<|turn|>", "<|says|>", "<|end|>",
                                                             "<|media|>"};
constexpr std::string_view kWords =
    " the and sun sea air map key way fox owl elm oak ice fog bay dew"
    " red old new far low dry hot big run fly see say sit dig row mix";

// NUL cannot be packed, since zero bits end a token.
constexpr bool packs(uint8_t byte) { return byte != 0 && byte <= kAsciiMask; }

// Takes one token's bytes off the front of `text`.
uint32_t take_packed(std::string_view& text) {
  uint32_t packed = static_cast<uint8_t>(text[0]);
  size_t length = 1;
  if (packs(packed)) {
    for (; length < kPieceBytes && length < text.size(); ++length) {
      const auto byte = static_cast<uint8_t>(text[length]);
      if (byte == ' ' || !packs(byte)) break;
      packed |= uint32_t{byte} << (length * kAsciiBits);
    }
  } else {
    packed |= kSingleByte;
  }
  text.remove_prefix(length);
  return packed;
}

}  // namespace

Tokenizer::Tokenizer(std::string_view model) : key_(hash_text(model) % kSingleByte) {}

void Tokenizer::encode(std::string_view text, Tokens& out) const {
  while (!text.empty()) out.push_back(id_of(take_packed(text)));
}

std::string Tokenizer::decode(std::span<const uint32_t> tokens) const {
  std::string text;
  for (uint32_t token : tokens) {
    uint32_t packed = (token - kFirstTextToken) ^ key_;
    if (token < kFirstTextToken) {
      text += kSpecialTexts[token];
    } else if (packed >= kSingleByte) {
      text += static_cast<char>(packed);
    } else {
      for (; packed != 0; packed >>= kAsciiBits) text += static_cast<char>(packed & kAsciiMask);
    }
  }
  return text;
}

uint32_t Tokenizer::next_word(uint64_t context_hash) const {
  const size_t index = context_hash % (kWords.size() / kPieceBytes);
  std::string_view word = kWords.substr(index * kPieceBytes);
  return id_of(take_packed(word));
}

}  // namespace warmroute::sim
