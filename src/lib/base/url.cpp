#include "lib/base/url.h"

#include <arpa/inet.h>

#include <algorithm>

#include "lib/base/text.h"

namespace warmroute {
namespace {

bool is_unreserved(char c) {
  return (to_lower(c) >= 'a' && to_lower(c) <= 'z') || (c >= '0' && c <= '9') || c == '-' ||
         c == '.' || c == '_' || c == '~';
}

std::string decode_query_part(std::string_view text) {
  std::string spaced(text);
  std::replace(spaced.begin(), spaced.end(), '+', ' ');
  return percent_decode(spaced);
}

bool has_name(std::string_view parameter, std::string_view name) {
  return decode_query_part(parameter.substr(0, parameter.find('='))) == name;
}

Result<> parse_authority(std::string_view authority, Url& url) {
  size_t host_end = 0;
  if (authority.starts_with('[')) {
    host_end = authority.find(']');
    if (host_end == std::string_view::npos) return fail("its IPv6 address has no closing bracket");
    url.host = authority.substr(1, host_end++ - 1);
    in6_addr address{};
    if (inet_pton(AF_INET6, url.host.c_str(), &address) != 1) {
      return fail("its IPv6 address is not valid");
    }
  } else {
    host_end = std::min(authority.find(':'), authority.size());
    url.host = authority.substr(0, host_end);
    if (url.host.empty() || !std::all_of(url.host.begin(), url.host.end(), is_unreserved)) {
      return fail("its host is missing or not valid");
    }
  }
  url.authority = authority;
  url.port = url.tls ? 443 : 80;
  if (host_end == authority.size()) return {};
  auto port = parse_integer(authority.substr(host_end + 1));
  if (authority[host_end] != ':' || !port || *port < 1 || *port > 65535) {
    return fail("its port is not a number from 1 to 65535");
  }
  url.port = static_cast<uint16_t>(*port);
  return {};
}

}  // namespace

Result<Url> Url::parse(std::string_view text) {
  Url url;
  url.tls = starts_with_ignoring_case(text, "https://");
  if (!url.tls && !starts_with_ignoring_case(text, "http://")) {
    return fail("it does not start with http:// or https://");
  }
  if (std::any_of(text.begin(), text.end(), [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    return fail("it has a space or a character that needs percent-encoding");
  }
  text.remove_prefix(url.tls ? 8 : 7);
  text = text.substr(0, text.find('#'));
  std::string_view authority = text.substr(0, text.find_first_of("/?"));
  if (authority.find('@') != std::string_view::npos) return fail("it has a user name or password");
  if (auto parsed = parse_authority(authority, url); !parsed) return fail(parsed.error());
  url.target = text.substr(authority.size());
  if (url.target.starts_with('?')) url.target.insert(0, "/");
  return url;
}

std::string join_host_port(std::string_view host, uint16_t port) {
  std::string text(host);
  if (host.find(':') != std::string_view::npos) text = "[" + text + "]";
  return text + ":" + std::to_string(port);
}

std::string percent_encode(std::string_view text) {
  std::string out;
  for (char c : text) {
    if (is_unreserved(c)) {
      out += c;
    } else {
      out += '%';
      out += "0123456789ABCDEF"[static_cast<unsigned char>(c) >> 4];
      out += "0123456789ABCDEF"[c & 15];
    }
  }
  return out;
}

std::string percent_decode(std::string_view text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && hex_value(text[i + 1]) >= 0 &&
        hex_value(text[i + 2]) >= 0) {
      out += static_cast<char>(hex_value(text[i + 1]) * 16 + hex_value(text[i + 2]));
      i += 2;
    } else {
      out += text[i];
    }
  }
  return out;
}

std::optional<std::string> query_parameter(std::string_view query, std::string_view name) {
  std::optional<std::string> value;
  for (std::string_view parameter : split(query, '&')) {
    if (!has_name(parameter, name)) continue;
    size_t equals = parameter.find('=');
    value = equals == std::string_view::npos ? "" : decode_query_part(parameter.substr(equals + 1));
  }
  return value;
}

std::string query_without(std::string_view query, std::string_view name) {
  std::string rest;
  for (std::string_view parameter : split(query, '&')) {
    if (parameter.empty() || has_name(parameter, name)) continue;
    if (!rest.empty()) rest += '&';
    rest += parameter;
  }
  return rest;
}

}  // namespace warmroute
