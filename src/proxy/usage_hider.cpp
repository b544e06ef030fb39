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

bool streams_without_usage(const Request& request) {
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

void UsageHider::start_reply(int status, const http::Headers& headers,
                             std::optional<uint64_t> content_length) {
  is_stream_ = opens_event_stream(status, headers);
  next_.start_reply(status, headers, is_stream_ ? std::nullopt : content_length);
}

std::string_view UsageHider::shown(std::string_view bytes, bool is_last) {
  const bool is_whole = partial_line_.empty() && !has_hidden_line_ && bytes.ends_with('\n');
  if (!is_stream_ || (is_whole && !may_lack_choices(bytes))) return bytes;

  shown_.clear();
  for (size_t end; (end = bytes.find('\n')) != std::string_view::npos;
       bytes.remove_prefix(end + 1)) {
    partial_line_ += bytes.substr(0, end + 1);
    const bool ends_hidden_event = has_hidden_line_ && trim(partial_line_).empty();
    has_hidden_line_ = is_usage_line(partial_line_);
    if (!has_hidden_line_ && !ends_hidden_event) shown_ += partial_line_;
    partial_line_.clear();
  }
  partial_line_ += bytes;
  if (is_last || partial_line_.size() > kMaxPartialLineBytes) {
    shown_ += partial_line_;
    partial_line_.clear();
  }
  return shown_;
}

}  // namespace warmroute
