#include "protocol/realtime.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/json/json_view.h"

namespace warmroute {

void RealtimeUsage::feed(std::string_view piece) {
  constexpr size_t kStartBytes = 128;
  fields_.feed(piece);
  start_ += piece.substr(0, kStartBytes - start_.size());
}

void RealtimeUsage::end_event() {
  const Usage& usage = fields_.usage();
  prompt_tokens_ += usage.prompt_tokens.value_or(0);
  output_tokens_ += usage.output_tokens.value_or(0);
  if (usage.output_tokens) {
    uncounted_deltas_ = 0;
  } else if (start_.find(R"("transcription.delta")") != std::string::npos) {
    ++uncounted_deltas_;
  }
  fields_ = {};
  start_.clear();
}

Usage RealtimeUsage::total() const {
  return {.prompt_tokens = std::min<uint64_t>(prompt_tokens_, INT32_MAX),
          .output_tokens = std::min<uint64_t>(output_tokens_ + uncounted_deltas_, INT32_MAX)};
}

std::optional<std::string> rename_session_model(std::string_view event, std::string_view from,
                                                std::string_view to) {
  const auto json = JsonView::parse(event);
  if (!json || !(*json)["type"].equals("session.update")) return std::nullopt;
  // vLLM reads the first of these, and OpenAI the second.
  const JsonValue model = (*json)["model"] ? (*json)["model"] : (*json)["session"]["model"];
  if (!model.equals(from)) return std::nullopt;
  return std::string(event).replace(model.raw().data() - event.data(), model.raw().size(),
                                    json_string(to));
}

}  // namespace warmroute
