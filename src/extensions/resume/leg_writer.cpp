#include "extensions/resume/leg_writer.h"

#include "lib/base/text.h"

namespace warmroute::resume {
namespace {

constexpr size_t kMaxKeptBytes = 256 << 10;

}  // namespace

std::string_view LegWriter::Head::field(std::string_view name) const {
  for (std::string_view line : split(headers.text(), '\n')) {
    const size_t colon = line.find(':');
    if (equals_ignoring_case(line.substr(0, colon), name)) return trim(line.substr(colon + 1));
  }
  return {};
}

bool LegWriter::Head::is_event_stream() const {
  return status == 200 && starts_with_ignoring_case(field("content-type"), "text/event-stream") &&
         field("content-encoding").empty();
}

void LegWriter::start_reply(int status, const http::Headers& headers,
                            std::optional<uint64_t> content_length) {
  head_ = {status, headers, content_length};
  if (choose_) sink_ = choose_(head_);
}

Task<bool> LegWriter::take(std::string_view bytes, bool last) {
  return sink_ ? sink_(bytes, last) : keep(bytes);
}

Task<bool> LegWriter::keep(std::string_view bytes) {
  kept_body_ += bytes.substr(0, kMaxKeptBytes - kept_body_.size());
  co_return kept_body_.size() < kMaxKeptBytes;
}

}  // namespace warmroute::resume
