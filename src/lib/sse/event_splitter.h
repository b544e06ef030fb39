#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace warmroute::resume {

// Cuts a stream of server-sent events into whole events, however it arrives.
class EventSplitter {
 public:
  struct Event {
    std::string data;      // its data lines, joined by spaces
    std::string comments;  // its comment lines, each with a line end
  };

  // Takes bytes off `input` up to the end of the next event, or all of them if it does not end.
  std::optional<Event> next(std::string_view& input);
  // Of the event that has not ended.
  size_t pending_bytes() const {
    return line_.size() + event_.data.size() + event_.comments.size();
  }

 private:
  std::string line_;
  Event event_;
};

}  // namespace warmroute::resume
