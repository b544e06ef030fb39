#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "extensions/resume/answer.h"
#include "extensions/resume/chunk.h"
#include "extensions/resume/terms.h"
#include "lib/sse/event_splitter.h"

namespace warmroute::resume {

// Makes one stream for the client out of the streams of one engine after another, which are its
// legs. It does no I/O, and gives out only whole events.
class Stitcher {
 public:
  enum class State {
    open,
    broken,         // this leg is of no more use; see cause()
    other_context,  // this leg's prompt is not the answer's context, and none of it was given out
    done,           // [DONE] has been given out
  };

  explicit Stitcher(const Terms& terms);

  // Before each leg but the first. The leg continues the answer, or starts it again if the client
  // has none of it.
  void begin_leg();
  // Appends to `out` what the client should get. Does nothing unless the state is open.
  void feed(std::string_view bytes, std::string& out);
  // After a leg that ended early: ends the stream if no more than usage and [DONE] are missing.
  void end_if_finished(std::string& out);

  State state() const { return state_; }
  const std::string& cause() const { return cause_; }
  // Whether the leg has sent its own [DONE], and so generates no more.
  bool engine_has_ended() const { return leg_.has_ended; }
  Answer& answer() { return answer_; }
  size_t kept_bytes() const;
  // From now on, keeps no more than is needed to pass the stream on.
  void give_up(Obstacle obstacle);

 private:
  // What is dropped if the leg breaks.
  struct Leg {
    EventSplitter splitter;
    std::optional<TokenCounts> earlier;  // set if it continues the answer
    size_t earlier_characters = 0;
    bool has_prompt = false;
    bool has_ended = false;
    bool has_shown_output = false;
    size_t roles = 0;
    // Events since the last that showed output, such as the first bytes of a character.
    std::string withheld;
    std::vector<uint32_t> withheld_tokens;
  };

  void take_event(std::string_view data, std::string& out);
  void take_error(JsonValue error, std::string_view data, std::string& out);
  void take_chunk(const JsonView& json, std::string& out);
  bool take_prompt(const Chunk& chunk);
  void take_output(const JsonView& json, const Chunk& chunk, std::string& out);
  bool is_misparsed(const Chunk& chunk) const;
  void advance(const Chunk& chunk, size_t new_tokens);
  void release_text(const Chunk& chunk, ChunkEdit& edit);
  ChunkEdit plain_edit() const;
  void end(std::string& out);
  void break_leg(std::string cause);

  const Terms& terms_;
  State state_ = State::open;
  std::string cause_;
  Answer answer_;
  Leg leg_;
  std::optional<Identity> identity_;
  size_t roles_sent_ = 0;
  bool usage_sent_ = false;
};

}  // namespace warmroute::resume
