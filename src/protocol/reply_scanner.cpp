#include "protocol/reply_scanner.h"

#include <utility>

#include "lib/base/text.h"
#include "protocol/request.h"

namespace warmroute {
namespace {

// A longer event counts as output, unread.
constexpr size_t kMaxJudgedEventBytes = 1 << 20;
// The first few events are sampled, and then one in so many.
constexpr uint32_t kFirstSampledEvents = 8;
constexpr uint32_t kEventsPerSample = 64;
// Events of one token hold 3 to 5 bytes on average, and a small sample of them may show more.
constexpr float kLeastBytesOfSeveralTokens = 8;

// The bytes of generated text in a delta, in any of the APIs.
size_t text_bytes(JsonValue delta, int depth = 0) {
  constexpr int kDepthOfToolArguments = 4;
  if (depth > kDepthOfToolArguments) return 0;
  size_t bytes = delta.escaped().size();
  for (const auto& [key, value] : delta.members()) {
    // Some engines repeat `reasoning` under its older name.
    const bool is_text = !key.equals("role") && !key.equals("type") && !key.equals("id") &&
                         !(key.equals("reasoning_content") && delta["reasoning"].is_string());
    if (is_text) bytes += text_bytes(value, depth + 1);
  }
  for (JsonValue item : delta.elements()) bytes += text_bytes(item, depth + 1);
  return bytes;
}

}  // namespace

uint32_t ReplyScanner::feed(std::string_view piece) {
  if (!event_stream_) {
    fields_.feed(piece);
    return 0;
  }
  uint32_t events = 0;
  while (!piece.empty()) {
    const size_t end = piece.front() == '\n' ? 0 : piece.find('\n');
    const bool ends = end != std::string_view::npos;
    read_line(piece.substr(0, end), ends);
    if (!ends) break;
    events += end_line() ? 1 : 0;
    piece.remove_prefix(end + 1);
  }
  return events;
}

void ReplyScanner::read_line(std::string_view text, bool ends) {
  constexpr std::string_view kDataName = "data:";
  // The usual event comes whole, and holds nothing of interest.
  if (ends && line_ == Line::blank && text.starts_with(kDataName) &&
      !fields_.may_learn_from(text)) {
    line_ = Line::data;
    return read_data(text.substr(kDataName.size()));
  }
  while (!text.empty() && (line_ == Line::blank || line_ == Line::naming_data)) {
    const char c = text.front();
    text.remove_prefix(1);
    if (line_ == Line::blank && c == '\r') continue;
    line_ = c == kDataName[name_bytes_++] ? Line::naming_data : Line::other;
    if (line_ == Line::other || name_bytes_ < kDataName.size()) continue;

    line_ = Line::data;
    fields_.start_document();
  }
  if (line_ != Line::data) return;
  fields_.feed(text);
  if (ends && partial_data_.empty()) {
    read_data(text);
  } else {
    partial_data_ += text.substr(0, kMaxJudgedEventBytes + 1 - partial_data_.size());
    if (ends) read_data(std::exchange(partial_data_, {}));
  }
  for (; !text.empty() && done_bytes_ <= kDone.size(); text.remove_prefix(1)) {
    if (text.front() == ' ' || text.front() == '\r') continue;
    const bool matches = done_bytes_ < kDone.size() && text.front() == kDone[done_bytes_];
    done_bytes_ = matches ? done_bytes_ + 1 : kDone.size() + 1;
  }
}

void ReplyScanner::read_data(std::string_view data) {
  if (content_.failure != ReplyContent::Failure::none) return;
  if (data.size() > kMaxJudgedEventBytes) {
    content_.has_output = true;
  } else if (!content_.has_output || may_report_failure(data)) {
    const bool had_output = content_.has_output;
    content_ = read_reply_content(data);
    if (had_output && content_.failure == ReplyContent::Failure::no_tokens) content_ = {};
    content_.has_output |= had_output;
  }
  if (!content_.has_output) return;
  ++output_events_;
  if (output_events_ <= kFirstSampledEvents || output_events_ % kEventsPerSample == 0)
    sample_text(data);
}

void ReplyScanner::sample_text(std::string_view data) {
  if (data.size() > kMaxJudgedEventBytes) return;
  size_t bytes = 0;
  for (const auto& [key, value] : JsonValue(trim(data)).members()) {
    if (key.equals("delta")) bytes += text_bytes(value);
    if (!key.equals("choices")) continue;
    for (JsonValue choice : value.elements()) {
      const JsonValue delta = choice["delta"];
      bytes += text_bytes(delta ? delta : choice["text"]);
    }
    break;
  }
  if (bytes == 0 || bytes > UINT32_MAX - sampled_bytes_) return;
  sampled_bytes_ += bytes;
  const float mean = static_cast<float>(sampled_bytes_) / static_cast<float>(++sampled_events_);
  tokens_per_event_ = mean < kLeastBytesOfSeveralTokens ? 1 : mean / kBytesPerToken;
}

bool ReplyScanner::end_line() {
  if (line_ == Line::data) fields_.end_document();
  const bool blank = line_ == Line::blank;
  const bool completed = blank && event_has_data_;
  event_has_lines_ = !blank;
  event_has_data_ = !blank && (event_has_data_ || line_ == Line::data);
  line_ = Line::blank;
  name_bytes_ = 0;
  done_bytes_ = 0;
  return completed;
}

}  // namespace warmroute
