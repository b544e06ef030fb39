#include "proxy/usage_hider.h"

#include "lib/base/text.h"
#include "lib/json/json_builder.h"
#include "proxy/early_head.h"

namespace warmroute {
namespace {

// The event with the usage is far shorter, so a longer line is passed on before it has ended.
constexpr size_t kMaxPartialLineBytes = 16 << 10;

bool may_lack_choices(std::string_view text) {
  return text.find(R"(choices":[])") != std::string_view::npos ||
         text.find(R"(choices": [])") != std::string_view::npos;
}

bool is_usage_line(std::string_view line) {
  constexpr std::string_view kData = "data:";
  return line.starts_with(kData) && may_lack_choices(line) &&
         JsonValue(trim(line.substr(kData.size())))["usage"].is_object();
}

}  // namespace

bool needs_usage_added(const Call& call, const Request& request) {
  if (!call.key || !call.sees_reply_body()) return false;
  const Api api = request.route().api;
  // What SageMaker's route streams is a chat or a completion.
  const bool takes_options = api == Api::chat || api == Api::completions || api == Api::generate ||
                             api == Api::invocations;
  if (!request.streaming() || !takes_options) return false;
  const JsonValue options = request.field("stream_options");
  if (!options.is_missing_or_null() && !options.is_object()) return false;
  const JsonValue asked = options["include_usage"];
  return asked.is_missing_or_null() || asked.boolean() == false;
}

void ask_for_usage(Splice& body, const Request& request) {
  JsonObjectBuilder options;
  for (const auto& [key, value] : request.field("stream_options").members()) {
    // The second has no effect without the first, and would now put usage into every event.
    if (!key.equals("include_usage") && !key.equals("continuous_usage_stats"))
      options.set(key, value);
  }
  body.set("stream_options", options.set("include_usage", true).take());
}

UsageHider::UsageHider(http::ReplyWriter& next) : LineEditor(next, kMaxPartialLineBytes) {}

bool UsageHider::takes(int status, const http::Headers& headers) const {
  return opens_event_stream(status, headers);
}

bool UsageHider::may_change(std::string_view lines) const {
  return has_hidden_line_ || may_lack_choices(lines);
}

void UsageHider::edit(std::string_view line, std::string& out) {
  const bool ends_hidden_event = has_hidden_line_ && trim(line).empty();
  has_hidden_line_ = is_usage_line(line);
  if (!has_hidden_line_ && !ends_hidden_event) out += line;
}

}  // namespace warmroute
