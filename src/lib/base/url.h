#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace warmroute {

namespace http {
struct OutboundProxy;
}

struct UrlScheme {
  std::string_view name;
  uint16_t default_port;  // 0 if a URL must name its port
  bool tls;
};

struct Url {
  bool tls = false;
  std::string host;  // an IPv6 address has no brackets here
  uint16_t port = 80;
  std::string authority;  // as written, for the Host header
  std::string target;     // path and query as written; may be empty
  // The way there, if not direct. Parsing never sets it.
  std::shared_ptr<const http::OutboundProxy> proxy;

  // Accepts http and https. Credentials in the URL are refused, since URLs reach logs.
  static Result<Url> parse(std::string_view text);
  // The same for other schemes. The error for an unknown scheme names the first two.
  static Result<Url> parse(std::string_view text, std::span<const UrlScheme> schemes);
};

// "host:port", with brackets around an IPv6 address.
std::string join_host_port(std::string_view host, uint16_t port);

// Escapes everything but letters, digits and "-._~".
std::string percent_encode(std::string_view text);
// A % that starts no escape stays, as it does in Python.
std::string percent_decode(std::string_view text);

// The decoded value of the last parameter with this name.
std::optional<std::string> query_parameter(std::string_view query, std::string_view name);
std::string query_without(std::string_view query, std::string_view name);

}  // namespace warmroute
