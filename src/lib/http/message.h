#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warmroute::http {

class Duplex;

struct Header {
  std::string_view name;
  std::string_view value;
};

// The start line and headers of a received message. The views point into `storage`.
struct Head {
  Head() = default;
  Head(Head&&) = default;
  Head& operator=(Head&&) = default;

  // The first header of that name, in any case.
  std::optional<std::string_view> find(std::string_view name) const;
  // Whether any header of that name has `token` in its comma-separated list, in any case.
  bool lists(std::string_view name, std::string_view token) const;

  std::vector<char> storage;
  std::vector<Header> headers;
  bool http_1_0 = false;
  bool http_2 = false;
  bool keep_alive = true;
  bool chunked = false;
  std::optional<uint64_t> content_length;
};

struct RequestHead : Head {
  std::string_view method;
  std::string_view target;   // as sent
  std::string_view path;     // not decoded
  std::string_view query;    // without the "?"
  Duplex* duplex = nullptr;  // the client's connection, if the reply may be 101
};

struct ResponseHead : Head {
  int status = 0;
};

// Headers to send, kept in their wire form. Framing headers and Host are added by the sender.
class Headers {
 public:
  // Control characters in the value become spaces, so no text can start a header of its own.
  Headers& add(std::string_view name, std::string_view value);
  // Adds "Authorization: Bearer <token>", unless the token is empty.
  Headers& add_bearer(std::string_view token);
  // Copies a received message's headers, but for those that belong to one hop and those `except`.
  Headers& add_end_to_end(const Head& head, std::span<const std::string_view> except = {});

  // Drops every header of that name, in any case.
  Headers& remove(std::string_view name);
  std::optional<std::string_view> find(std::string_view name) const;

  // The views last until the next change.
  std::vector<Header> list() const;
  std::string_view text() const { return text_; }

 private:
  // The whole line, with its end. Empty if there is none.
  std::string_view line_of(std::string_view name) const;

  std::string text_;
};

// A whole reply to send.
struct Response {
  int status = 200;
  std::string body;
  std::string_view content_type = "application/json";
  Headers headers;
};

bool is_header_name(std::string_view text);
// Whether the header belongs to one hop, so that only the sender may write it.
bool is_framing_header(std::string_view name);

std::string_view reason_phrase(int status);

constexpr bool status_has_body(int status) {
  return status >= 200 && status != 204 && status != 304;
}

}  // namespace warmroute::http
