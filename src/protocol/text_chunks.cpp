#include "protocol/text_chunks.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "lib/json/json_skip.h"
#include "protocol/request.h"
#include "protocol/token_guess.h"

namespace warmroute {
namespace {

// In the order in which an engine lays them out.
constexpr std::string_view kPromptKeys[] = {"system", "instructions", "messages", "prompt",
                                            "input",  "tokens",       "query",    "queries",
                                            "text_1", "documents",    "text_2"};

std::span<const std::string_view> prompt_keys(Api api) {
  static constexpr std::string_view kOfGenerate[] = {"token_ids"};
  static constexpr std::string_view kOfCohereEmbed[] = {"texts", "inputs"};
  static constexpr std::string_view kOfScoring[] = {"query", "items"};
  static constexpr std::string_view kOfDecisions[] = {"instructions", "state", "questions"};
  switch (api) {
    case Api::generate:
      return kOfGenerate;
    case Api::cohere_embed:
      return kOfCohereEmbed;
    case Api::generative_scoring:
      return kOfScoring;
    case Api::decisions:
      return kOfDecisions;
    default:
      return kPromptKeys;
  }
}

// Members that hold none of the prompt's text, or that clients change from turn to turn.
bool is_ignored(std::string_view key) {
  return key == "role" || key == "type" || key == "id" || key == "status" || key == "cache_control";
}

// Claude Code starts its system prompt with this block, which differs in every request and which
// vLLM drops.
constexpr std::string_view kBillingBlock = "x-anthropic-billing-header";

// This runs on an event loop, and no model reads more.
constexpr uint32_t kMostTextBytes = 4 << 20;
constexpr size_t kMostSteps = 4 << 20;

uint64_t hash_text(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

// The last N chunks that it was given.
template <size_t N>
class LastChunks {
 public:
  void add(TextChunk chunk) { chunks_[count_++ % N] = chunk; }

  std::vector<TextChunk> merged_with(const std::vector<TextChunk>& others) {
    const auto end = chunks_.begin() + std::min(count_, N);
    if (count_ > N) std::rotate(chunks_.begin(), chunks_.begin() + count_ % N, end);
    std::vector<TextChunk> merged;
    merged.reserve(others.size() + N);
    std::set_union(others.begin(), others.end(), chunks_.begin(), end, std::back_inserter(merged),
                   [](TextChunk a, TextChunk b) { return a.end < b.end; });
    return merged;
  }

 private:
  std::array<TextChunk, N> chunks_;
  size_t count_ = 0;
};

class Chunker {
 public:
  explicit Chunker(uint64_t seed) : latest_{seed, 0} { spaced_.reserve(64); }

  void add_text(std::string_view text) {
    text = text.substr(0, bytes_left());
    for (; text.size() >= kChunkBytes; text.remove_prefix(kChunkBytes)) {
      add_chunk(XXH3_64bits(text.data(), kChunkBytes), kChunkBytes);
    }
    if (!text.empty()) add_chunk(hash_text(text), text.size());
  }

  // An engine keys its cache by a medium's hash, and its size says little of its tokens.
  void add_medium(std::string_view data) {
    add_chunk(hash_text(data), std::min(data.size(), kMostBytesCountedOfMedia));
  }

  size_t bytes_left() const { return kMostTextBytes - std::min(kMostTextBytes, latest_.end); }

  void end_message() {
    if (latest_.end > message_end_) message_ends_.add(latest_);
    message_end_ = latest_.end;
  }

  std::vector<TextChunk> finish() { return last_.merged_with(message_ends_.merged_with(spaced_)); }

 private:
  // Chunks are hashed apart and then chained, so that the processor overlaps the hashing.
  void add_chunk(uint64_t hash, uint32_t size) {
    latest_ = {(std::rotl(latest_.hash, 29) ^ hash) * 0x9e3779b97f4a7c15, latest_.end + size};
    last_.add(latest_);
    if (latest_.end < next_spaced_) return;
    spaced_.push_back(latest_);
    next_spaced_ = uint64_t{latest_.end} + std::max(kChunkBytes, latest_.end / 8);
  }

  TextChunk latest_;
  uint32_t message_end_ = 0;
  uint64_t next_spaced_ = 0;
  std::vector<TextChunk> spaced_;
  LastChunks<16> message_ends_;
  LastChunks<32> last_;
};

bool starts_token_ids(std::string_view text) {
  text = skip_json_space(text.substr(1));
  return !text.empty() && text.front() >= '0' && text.front() <= '9';
}

// Takes the string that `text` starts with. A key is not text, and may rule out its value.
bool take_string(std::string_view& text, Chunker& chunker) {
  const JsonValue string(take_json_value(text));
  text = skip_json_space(text);
  if (!text.starts_with(':')) {
    if (!string.escaped().starts_with(kBillingBlock)) chunker.add_text(string.escaped());
  } else if (is_ignored(string.escaped())) {
    text = skip_json_space(text.substr(1));
    take_json_value(text);
  } else if (holds_media(string.escaped())) {
    text = skip_json_space(text.substr(1));
    if (text.starts_with('"')) chunker.add_medium(JsonValue(take_json_value(text)).escaped());
  }
  return static_cast<bool>(string);
}

// Adds every string and list of token ids in a value, in one pass, whatever its shape. Each item
// of a list is a message.
void add_value(std::string_view text, Chunker& chunker) {
  int64_t depth = 0;
  for (size_t steps = 0; !text.empty() && chunker.bytes_left() > 0 && steps < kMostSteps; ++steps) {
    const char c = text.front();
    if (c == '"') {
      if (!take_string(text, chunker)) break;
    } else if (c == '[' && starts_token_ids(text)) {
      const std::string_view ids = take_json_value(text);
      if (ids.empty()) break;
      chunker.add_text(ids.substr(1, ids.size() - 2));
    } else {
      if (c == '[' || c == '{') ++depth;
      if (c == ']' || c == '}') --depth;
      if (c == ',' && depth == 1) chunker.end_message();
      text.remove_prefix(1);
    }
  }
  chunker.end_message();
}

}  // namespace

std::vector<TextChunk> text_chunks(const Request& request, std::string_view model) {
  const std::string_view salt = request.field("cache_salt").escaped();
  Chunker chunker(XXH3_64bits_withSeed(salt.data(), salt.size(), hash_text(model)));
  for (std::string_view key : prompt_keys(request.route().api)) {
    add_value(request.field(key).raw(), chunker);
  }
  return chunker.finish();
}

}  // namespace warmroute
