#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "lib/json/json_view.h"
#include "lib/sse/event_splitter.h"

namespace warmroute::semantic {

// Puts a streamed chat together into the completion that it would have been.
class StreamAssembler {
 public:
  void feed(std::string_view piece);
  // Nothing if the stream is unfinished, too long or holds what cannot be put together.
  std::optional<std::string> completion() const;

 private:
  // Strings that arrive in parts, by key. Both stay escaped, since a part may end between the two
  // halves of a surrogate pair.
  using Texts = std::map<std::string, std::string>;
  struct ToolCall {
    std::string id;
    Texts function;
  };
  struct Choice {
    std::string json(int64_t index) const;

    Texts texts;
    std::map<int64_t, ToolCall> tool_calls;
    std::string finish_reason;
  };

  // These give false to give up.
  bool read_event(std::string_view data);
  bool read_choice(JsonValue chunk);
  bool read_tool_call(Choice& choice, JsonValue part);
  bool append(Texts& texts, const JsonMember& member);
  template <class Map>
  Map::mapped_type& place_in(Map& map, const Map::key_type& key);

  resume::EventSplitter events_;
  std::map<int64_t, Choice> choices_;
  std::string usage_ = "null";
  size_t bytes_ = 0;
  bool done_ = false;
  bool given_up_ = false;
};

}  // namespace warmroute::semantic
