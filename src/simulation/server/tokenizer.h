#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warmroute::sim {

using Tokens = std::vector<uint32_t>;

// What the chat template writes around text. They are the same for every model.
enum Special : uint32_t { kTurnStart = 1, kRoleEnd, kTurnEnd, kMedia, kFirstTextToken };

// A token is up to four ASCII bytes, or one other byte, and a space starts a token. An id is those
// bytes scrambled by the model's name, so there is no vocabulary and any text decodes exactly.
class Tokenizer {
 public:
  explicit Tokenizer(std::string_view model);

  void encode(std::string_view text, Tokens& out) const;
  std::string decode(std::span<const uint32_t> tokens) const;

  // The token that the model writes after a context. Its text encodes to that same token.
  uint32_t next_word(uint64_t context_hash) const;

 private:
  uint32_t id_of(uint32_t packed) const { return kFirstTextToken + (packed ^ key_); }

  uint32_t key_;
};

// Extends the hash of a context by one token. An empty context's hash is 0.
constexpr uint64_t hash_with(uint64_t context_hash, uint64_t token) {
  const uint64_t mixed = (context_hash + token + 1) * 0x9e3779b97f4a7c15;
  return mixed ^ (mixed >> 29);
}

constexpr uint64_t hash_text(std::string_view text, uint64_t hash = 0) {
  for (char byte : text) hash = hash_with(hash, static_cast<uint8_t>(byte));
  return hash_with(hash, text.size());
}

}  // namespace warmroute::sim
