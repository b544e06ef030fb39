#include "lib/http/head_builder.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/http/head_parser.h"

namespace warmroute::http {
namespace {

bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == 0x7f; }

bool is_header_value(std::string_view text) {
  return std::ranges::none_of(text, [](char c) { return is_control(c) && c != '\t'; });
}

}  // namespace

void HeadBuilder::add(std::string_view name, std::string_view value) {
  bytes_ += name.size() + value.size() + std::string_view(": \r\n").size();
  if (bytes_ > max_bytes_) return;
  if (name != "cookie") return append(name, value);
  cookies_.append(cookies_.empty() ? "" : "; ").append(value);
}

void HeadBuilder::append(std::string_view name, std::string_view value) {
  storage_.insert(storage_.end(), name.begin(), name.end());
  storage_.insert(storage_.end(), value.begin(), value.end());
  sizes_.push_back({name.size(), value.size()});
}

IoResult<Head> HeadBuilder::fill(Head& head) {
  if (bytes_ > max_bytes_) {
    return fail_with(Fault::too_large,
                     "the headers are larger than " + std::to_string(max_bytes_) + " bytes");
  }
  if (!cookies_.empty()) append("cookie", cookies_);
  head.http_2 = true;
  head.storage = std::move(storage_);
  head.headers.reserve(sizes_.size());
  Head pseudo;
  const char* at = head.storage.data();
  for (const Sizes& sizes : std::exchange(sizes_, {})) {
    const Header header{{at, sizes.name}, {at + sizes.name, sizes.value}};
    at += sizes.name + sizes.value;
    const bool is_pseudo = header.name.starts_with(':');
    if (!is_header_name(header.name.substr(is_pseudo ? 1 : 0)) || !is_header_value(header.value))
      return fail_with(Fault::malformed, "a header has a character that HTTP does not allow");
    (is_pseudo ? pseudo : head).headers.push_back(header);
  }
  const auto length = parse_integer(head.find("content-length").value_or(""));
  if (length >= 0) head.content_length = *length;
  return pseudo;
}

IoResult<RequestHead> HeadBuilder::take_request(bool has_body) {
  RequestHead head;
  const IoResult<Head> pseudo = fill(head);
  if (!pseudo) return fail(pseudo.error());
  head.method = pseudo->find(":method").value_or("");
  head.target = pseudo->find(":path").value_or("");
  if (!is_header_name(head.method) || head.target.empty() ||
      head.target.find_first_of(" \t") != std::string_view::npos) {
    return fail_with(Fault::malformed, "it has no valid :method and :path");
  }
  split_target(head);
  if (const auto authority = pseudo->find(":authority"); authority && !head.find("host"))
    head.headers.push_back({"host", *authority});
  head.chunked = has_body && !head.content_length;
  return head;
}

IoResult<ResponseHead> HeadBuilder::take_response() {
  ResponseHead head;
  const IoResult<Head> pseudo = fill(head);
  if (!pseudo) return fail(pseudo.error());
  const int64_t status = parse_integer(pseudo->find(":status").value_or("")).value_or(0);
  if (status < 100 || status > 999) return fail_with(Fault::malformed, "it has no valid :status");
  head.status = static_cast<int>(status);
  return head;
}

}  // namespace warmroute::http
