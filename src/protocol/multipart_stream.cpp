#include "protocol/multipart_stream.h"

#include <algorithm>
#include <cstring>

#include "lib/base/text.h"

namespace warmroute {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kMaxPartHeadBytes = 16384;
constexpr size_t kMaxBoundaryBytes = 256;

// Cuts the text through the first `separator`, or all of it, and returns what came before.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const size_t at = text.find(separator);
  const std::string_view taken = text.substr(0, at);
  text.remove_prefix(at == kNowhere ? text.size() : at + separator.size());
  return taken;
}

// Cuts a plain or quoted value, and the semicolon after it, off the text.
std::string take_parameter_value(std::string_view& text) {
  text = trim(text);
  if (!text.starts_with('"')) return std::string(trim(take_until(text, ";")));
  std::string value;
  size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text.substr(at, 2) == "\\\"" || text.substr(at, 2) == "\\\\") ++at;
    value += text[at];
  }
  text.remove_prefix(at);
  take_until(text, ";");
  return value;
}

// The last parameter of that name in a header value such as `form-data; name="file"`.
std::optional<std::string> header_parameter(std::string_view header, std::string_view name) {
  std::optional<std::string> found;
  take_until(header, ";");
  while (!header.empty()) {
    const size_t equals = header.find_first_of("=;");
    if (equals == kNowhere) break;
    const bool wanted = equals_ignoring_case(trim(header.substr(0, equals)), name);
    const bool has_value = header[equals] == '=';
    header.remove_prefix(equals + 1);
    if (!has_value) continue;
    std::string value = take_parameter_value(header);
    if (wanted) found = std::move(value);
  }
  return found;
}

// What stands between the parts, from its line end on. Empty unless the type is a form's.
std::string delimiter_of(std::string_view content_type) {
  const std::string_view media_type = trim(content_type.substr(0, content_type.find(';')));
  const std::string boundary = header_parameter(content_type, "boundary").value_or("");
  if (!equals_ignoring_case(media_type, "multipart/form-data") || boundary.empty() ||
      boundary.size() > kMaxBoundaryBytes) {
    return "";
  }
  return "\r\n--" + boundary;
}

// The next delimiter that ends its line or the form. Anything else is content that resembles one.
size_t find_delimiter(std::string_view text, std::string_view delimiter) {
  for (size_t at = 0; at < text.size(); ++at) {
    const void* found =
        memmem(text.data() + at, text.size() - at, delimiter.data(), delimiter.size());
    if (found == nullptr) break;
    at = static_cast<const char*>(found) - text.data();
    const std::string_view after = text.substr(at + delimiter.size(), 2);
    if (after == kLineEnd || after == "--") return at;
  }
  return kNowhere;
}

// `text` starts with the line end of the delimiter before it.
std::optional<FormPart> parse_part(std::string_view text) {
  const size_t head_size = text.substr(0, kMaxPartHeadBytes).find("\r\n\r\n");
  if (head_size == kNowhere) return std::nullopt;
  std::string_view disposition;
  for (std::string_view head = text.substr(0, head_size); !head.empty();) {
    std::string_view line = take_until(head, kLineEnd);
    if (equals_ignoring_case(take_until(line, ":"), "content-disposition")) disposition = line;
  }
  auto name = header_parameter(disposition, "name");
  if (!name) return std::nullopt;
  return FormPart{std::move(*name), header_parameter(disposition, "filename"),
                  text.substr(head_size + 4)};
}

}  // namespace

FormStream::FormStream(std::string_view content_type, Listener listener)
    : delimiter_(delimiter_of(content_type)),
      listener_(std::move(listener)),
      state_(delimiter_.empty() ? State::malformed : State::preamble) {}

bool FormStream::feed(std::string_view piece) {
  const auto is_open = [this] { return state_ != State::ended && state_ != State::malformed; };
  std::string_view text = unread_.empty() ? piece : (unread_ += piece);
  for (bool moved = true; moved && is_open();) {
    moved = state_ == State::head ? take_head(text) : take_content(text);
  }
  unread_ = is_open() ? text : "";
  return state_ != State::malformed;
}

bool FormStream::take_head(std::string_view& text) {
  const std::optional<FormPart> part = parse_part(text);
  if (!part) {
    if (text.size() >= kMaxPartHeadBytes || text.find("\r\n\r\n") != text.npos) {
      state_ = State::malformed;
    }
    return false;
  }
  text = part->content;
  state_ = State::content;
  listener_.on_part({part->name, part->filename, text.substr(0, 0)});
  return true;
}

bool FormStream::take_content(std::string_view& text) {
  // The first delimiter needs no line end before it.
  const auto delimiter =
      std::string_view(delimiter_).substr(state_ == State::preamble ? kLineEnd.size() : 0);
  const size_t end = find_delimiter(text, delimiter);
  const bool ends = end != kNowhere;
  // Hold back the tail, because a delimiter is recognised only once two more bytes follow it.
  const size_t certain = ends ? end : text.size() - std::min(text.size(), delimiter.size() + 1);
  if (state_ == State::content && certain > 0) listener_.on_content(text.substr(0, certain));
  text.remove_prefix(certain);
  if (!ends) return false;
  text.remove_prefix(delimiter.size());
  state_ = text.starts_with("--") ? State::ended : State::head;
  return true;
}

}  // namespace warmroute
