#include "lib/sse/event_splitter.h"

#include <utility>

#include "lib/base/text.h"

namespace warmroute::resume {

std::optional<EventSplitter::Event> EventSplitter::next(std::string_view& input) {
  constexpr std::string_view kDataName = "data:";
  for (size_t end = 0; (end = input.find('\n')) != input.npos;) {
    std::string start = std::exchange(line_, {});
    std::string_view line = input.substr(0, end);
    if (!start.empty()) line = start.append(line);
    input.remove_prefix(end + 1);
    if (line.ends_with('\r')) line.remove_suffix(1);

    if (line.empty()) return std::exchange(event_, {});
    if (line.starts_with(kDataName)) {
      if (!event_.data.empty()) event_.data += ' ';
      event_.data += trim(line.substr(kDataName.size()));
    } else if (line.starts_with(':')) {
      event_.comments.append(line) += '\n';
    }
  }
  line_ += std::exchange(input, {});
  return std::nullopt;
}

}  // namespace warmroute::resume
