#include "extensions/resume/leg_writer.h"

#include "lib/base/text.h"

namespace warmroute::resume {
namespace {

constexpr size_t kMaxKeptBytes = 256 << 10;

}  // namespace

bool LegWriter::Head::has_type(std::string_view type) const {
  return starts_with_ignoring_case(headers.find("content-type").value_or(""), type);
}

bool LegWriter::Head::is_event_stream() const {
  return status == 200 && has_type("text/event-stream") && !headers.find("content-encoding");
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
