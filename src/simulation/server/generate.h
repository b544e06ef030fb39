#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "simulation/server/call.h"

// What the generating APIs share: checking a request, running it, and sending it as it grows.
namespace warmroute::sim {

// The length of an answer whose request sets no limit.
inline constexpr uint32_t kUnlimitedOutputTokens = 16;
inline constexpr size_t kMaxSequences = 2048;

struct TokenCounts {
  size_t prompt = 0;
  size_t output = 0;
  size_t cached = 0;
};

// The sequences of one request.
struct Batch {
  std::deque<Generation> choices;
  size_t choices_per_prompt = 1;
  bool limited = false;  // it ends at the client's limit, not of its own accord

  // Waits for every choice to end. False if cancelled.
  Task<bool> finish(Cancellation& cancellation);
  TokenCounts counts() const;
};

// Starts `choices_per_prompt` sequences for each prompt, of `limit` tokens if that is set. While
// the engine sleeps, it waits.
Task<Handled<>> start_batch(Call& call, std::vector<Tokens> prompts, JsonValue limit, Batch& batch);

// One event of a stream.
struct Delta {
  size_t choice = 0;
  std::span<const uint32_t> tokens;  // one; none if the engine aborted the choice
  bool first = false;
  bool last = false;

  // vLLM sends no event for an abort before the first token, so that stream has no finish reason.
  bool is_silent_abort() const { return first && tokens.empty(); }
};

// How one API writes a batch.
class ReplyFormat {
 public:
  virtual ~ReplyFormat() = default;

  virtual std::string whole() = 0;
  // Sent with the headers, before the prefill.
  virtual void open_stream(std::string& /*out*/) {}
  // Whether --sse-keep-alive-interval applies.
  virtual bool has_keep_alive() const { return false; }
  virtual void add_delta(const Delta& delta, std::string& out) = 0;
  virtual void close_stream(std::string& out) = 0;
};

// What vLLM's NIXL connector gives a proxy to pass to the decoding engine, if it was asked for.
std::optional<std::string> transfer_params(const Call& call, const Batch& batch);

// Sends the reply, as a stream if the request asked for one.
Task<> send_batch(Call& call, Batch& batch, ReplyFormat& format);

// An event whose data is an object with that `type`. `members` start with a comma.
void append_named_event(std::string& out, std::string_view type, std::string_view members);

}  // namespace warmroute::sim
