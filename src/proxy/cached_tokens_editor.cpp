#include "proxy/cached_tokens_editor.h"

#include <algorithm>
#include <map>

#include "lib/base/text.h"
#include "lib/json/json_view.h"

namespace warmroute {
namespace {

// A reply that is not streamed is one line, as is the last event of a response.
constexpr size_t kMaxEditedLineBytes = 1 << 20;

JsonValue usage_in(std::string_view line) {
  constexpr std::string_view kData = "data:";
  const JsonValue document(trim(line.substr(line.starts_with(kData) ? kData.size() : 0)));
  for (std::string_view envelope : {"response", "message"}) {
    if (const JsonValue usage = document[envelope]["usage"]; usage.is_object()) return usage;
  }
  return document["usage"];
}

}  // namespace

CachedTokensEditor::CachedTokensEditor(http::ReplyWriter& next)
    : LineEditor(next, kMaxEditedLineBytes) {}

bool CachedTokensEditor::takes(int status, const http::Headers& headers) const {
  return status == 200 && !headers.find("content-encoding");
}

bool CachedTokensEditor::may_change(std::string_view lines) const {
  return cached_tokens && lines.find("\"cache") != std::string_view::npos;
}

void CachedTokensEditor::edit(std::string_view line, std::string& out) {
  const JsonValue usage = may_change(line) ? usage_in(line) : JsonValue();
  std::map<const char*, std::pair<size_t, int64_t>> counts;  // by place: the old length, the value
  auto replace = [&](JsonValue count, int64_t value) {
    if (count.integer()) counts[count.raw().data()] = {count.raw().size(), value};
  };
  const int64_t cached = cached_tokens.value_or(0);
  for (std::string_view details : {"prompt_tokens_details", "input_tokens_details"})
    replace(usage[details]["cached_tokens"], cached);
  // In Messages the parts add up to the prompt.
  const JsonValue read = usage["cache_read_input_tokens"];
  const JsonValue rest = usage["input_tokens"];
  auto count_of = [](JsonValue count) {
    return std::clamp<int64_t>(count.integer().value_or(0), 0, UINT32_MAX);
  };
  if (const int64_t both = count_of(read) + count_of(rest); read.integer() && rest.integer()) {
    replace(read, std::min(cached, both));
    replace(rest, both - std::min(cached, both));
  }
  for (const auto& [place, count] : counts) {
    const size_t before = place - line.data();
    out.append(line.substr(0, before)).append(std::to_string(count.second));
    line.remove_prefix(before + count.first);
  }
  out += line;
}

}  // namespace warmroute
