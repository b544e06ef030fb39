#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lib/json/json_skip.h"

namespace warmroute {

// In OpenAI's terms: the prompt's tokens include the cached ones.
struct Usage {
  std::optional<uint32_t> prompt_tokens;
  std::optional<uint32_t> output_tokens;
  std::optional<uint32_t> cached_tokens;

  bool operator==(const Usage&) const = default;
};

// Picks the usage and the response id out of JSON documents that arrive in pieces. It looks at
// the top level and inside a top-level "response", "message", "delta" or "meta", and skips all
// else, so nothing that a model or a client wrote can pass for either.
class ReplyFields {
 public:
  void start_document();
  void feed(std::string_view piece);
  // Between documents, whether or not the last one was fed.
  void end_document() { documents_for_id_ -= documents_for_id_ > 0 ? 1 : 0; }
  // False only if this whole document would change nothing. Much faster than feeding it.
  bool may_learn_from(std::string_view document) const;

  const Usage& usage() const { return usage_; }
  std::string_view response_id() const { return response_id_; }

 private:
  enum class State : uint8_t { start, between_tokens, key, id, count, skipping, done };
  enum class Scope : uint8_t { ignored, root, envelope, delta, meta, usage, details, billed };
  enum class Count : uint8_t { none, input, output, cached, cache_read, cache_written, images };

  bool wants_id() const { return documents_for_id_ > 0 && response_id_.empty(); }
  void read_punctuation(char c);
  void start_value(char c);
  void finish_token();
  Scope scope_for_key() const;
  Count count_for_key() const;
  void store_count(uint32_t value);

  State state_ = State::start;
  bool expects_value_ = false;
  uint8_t depth_ = 0;
  uint8_t documents_for_id_ = 8;  // a Responses stream opens with its id
  std::array<Scope, 4> scopes_{};
  Count count_ = Count::none;
  JsonSkip skip_;
  std::string token_;  // the last key, or the value being read

  // Messages counts the first three apart, and Cohere's embeddings the last.
  uint32_t input_tokens_ = 0;
  uint32_t cache_read_tokens_ = 0;
  uint32_t cache_written_tokens_ = 0;
  uint32_t image_tokens_ = 0;
  Usage usage_;
  std::string response_id_;
};

}  // namespace warmroute
