#include "lib/http/message.h"

#include <algorithm>

#include "lib/base/text.h"

namespace warmroute::http {
namespace {

constexpr std::string_view kHopHeaders[] = {
    "connection", "content-length",    "expect", "host", "keep-alive", "proxy-connection", "te",
    "trailer",    "transfer-encoding", "upgrade"};

// Each is compared with every header.
constexpr size_t kMaxNamedByConnection = 32;

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::any_of(names.begin(), names.end(),
                     [name](std::string_view other) { return equals_ignoring_case(name, other); });
}

// A bit for each length, which rules most names out at once.
constexpr uint64_t length_bit(std::string_view name) { return uint64_t{1} << name.size() % 64; }

constexpr uint64_t length_bits(std::span<const std::string_view> names) {
  uint64_t bits = 0;
  for (std::string_view name : names) bits |= length_bit(name);
  return bits;
}

// Gives where the value is.
std::span<char> append_line(std::string& text, std::string_view name, std::string_view value) {
  const size_t start = text.size();
  text.resize(start + name.size() + value.size() + 4);
  char* at = std::copy_n(": ", 2, std::ranges::copy(name, text.data() + start).out);
  std::copy_n("\r\n", 2, std::ranges::copy(value, at).out);
  return {at, value.size()};
}

}  // namespace

bool is_header_name(std::string_view text) {
  constexpr std::string_view kMarks = "!#$%&'*+-.^_`|~";
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return (to_lower(c) >= 'a' && to_lower(c) <= 'z') || (c >= '0' && c <= '9') ||
           kMarks.find(c) != std::string_view::npos;
  });
}

bool is_framing_header(std::string_view name) { return is_among(name, kHopHeaders); }

std::optional<std::string_view> Head::find(std::string_view name) const {
  for (const Header& header : headers) {
    if (equals_ignoring_case(header.name, name)) return header.value;
  }
  return std::nullopt;
}

bool Head::lists(std::string_view name, std::string_view token) const {
  return std::ranges::any_of(headers, [&](const Header& header) {
    return equals_ignoring_case(header.name, name) && is_among(token, split(header.value, ','));
  });
}

Headers& Headers::add(std::string_view name, std::string_view value) {
  for (char& c : append_line(text_, name, value)) {
    c = static_cast<unsigned char>(c) < ' ' || c == 0x7f ? ' ' : c;
  }
  return *this;
}

Headers& Headers::add_bearer(std::string_view token) {
  return token.empty() ? *this : add("Authorization", "Bearer " + std::string(token));
}

Headers& Headers::add_end_to_end(const Head& head, std::span<const std::string_view> except) {
  constexpr size_t kRoomForOwnHeaders = 160;
  text_.reserve(text_.size() + head.storage.size() + kRoomForOwnHeaders);
  std::vector<std::string_view> named_by_connection;
  for (const Header& header : head.headers) {
    if (!equals_ignoring_case(header.name, "connection") || is_among(header.value, kHopHeaders))
      continue;
    for (std::string_view name : split(header.value, ',')) {
      if (named_by_connection.size() < kMaxNamedByConnection) named_by_connection.push_back(name);
    }
  }
  constexpr uint64_t kHopLengths = length_bits(kHopHeaders);
  const uint64_t excepted_lengths = length_bits(except);
  for (const auto& [name, value] : head.headers) {
    const bool stays_behind =
        ((length_bit(name) & kHopLengths) != 0 && is_among(name, kHopHeaders)) ||
        ((length_bit(name) & excepted_lengths) != 0 && is_among(name, except)) ||
        is_among(name, named_by_connection);
    if (!stays_behind) append_line(text_, name, value);
  }
  return *this;
}

std::string_view Headers::line_of(std::string_view name) const {
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n') + 1);
    if (equals_ignoring_case(line.substr(0, line.find(':')), name)) return line;
    rest.remove_prefix(line.size());
  }
  return {};
}

Headers& Headers::remove(std::string_view name) {
  for (std::string_view line = line_of(name); !line.empty(); line = line_of(name)) {
    text_.erase(line.data() - text_.data(), line.size());
  }
  return *this;
}

std::optional<std::string_view> Headers::find(std::string_view name) const {
  const std::string_view line = line_of(name);
  if (line.empty()) return std::nullopt;
  return trim(line.substr(name.size() + 1));
}

std::vector<Header> Headers::list() const {
  std::vector<Header> headers;
  for (std::string_view line : split(text_, '\n')) {
    const size_t colon = line.find(':');
    if (colon != line.npos)
      headers.push_back({line.substr(0, colon), trim(line.substr(colon + 1))});
  }
  return headers;
}

}  // namespace warmroute::http
