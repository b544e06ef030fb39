#include "lib/base/url.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/url/encode.hpp>
#include <boost/url/grammar/parse.hpp>
#include <boost/url/rfc/authority_rule.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "lib/base/text.h"

namespace warmroute {
namespace {

namespace urls = boost::urls;

constexpr UrlScheme kWebSchemes[] = {{"http", 80, false}, {"https", 443, true}};

std::string decode_query_part(std::string_view text) {
  std::string spaced(text);
  std::replace(spaced.begin(), spaced.end(), '+', ' ');
  return percent_decode(spaced);
}

bool has_name(std::string_view parameter, std::string_view name) {
  return decode_query_part(parameter.substr(0, parameter.find('='))) == name;
}

Result<Url> with_host_and_port(Url url) {
  if (url.authority.find('@') != std::string::npos) return fail("it has a user name or password");
  // Boost 1.81 refuses a name that begins like an IPv4 address, such as 10.0.0.1.nip.io, unless its
  // first digit is percent-encoded.
  const std::string text = (std::isdigit(url.authority[0]) != 0 ? "%3" : "") + url.authority;
  const char* cursor = text.data();
  const auto parsed = urls::grammar::parse(cursor, cursor + text.size(), urls::authority_rule);
  if (parsed) url.host = parsed->host_address();
  if (text.starts_with('[')) {
    if (!parsed || parsed->host_type() != urls::host_type::ipv6) {
      return fail("its IPv6 address is not valid");
    }
  } else if (url.host.empty() || !std::ranges::all_of(url.host, urls::unreserved_chars) ||
             url.host != url.authority.substr(0, url.authority.find(':'))) {
    return fail("its host is missing or not valid");
  }
  const std::string_view rest = std::string_view(text).substr(parsed->encoded_host().size());
  const int64_t port = rest.empty()         ? url.port
                       : parsed->has_port() ? parse_integer(rest.substr(1)).value_or(0)
                                            : 0;
  if (port < 1 || port > 65535) return fail("its port is not a number from 1 to 65535");
  url.port = static_cast<uint16_t>(port);
  return url;
}

}  // namespace

Result<Url> Url::parse(std::string_view text) { return parse(text, kWebSchemes); }

// Boost reads only the authority. Servers take paths and queries that RFC 3986 forbids, such as
// those with | or {, so these stay as written.
Result<Url> Url::parse(std::string_view text, std::span<const UrlScheme> schemes) {
  const auto scheme = std::ranges::find_if(schemes, [&](const UrlScheme& known) {
    return starts_with_ignoring_case(text, fmt::format("{}://", known.name));
  });
  if (scheme == schemes.end()) {
    return fail(fmt::format("it does not start with {}://{}", schemes[0].name,
                            schemes.size() > 1 ? fmt::format(" or {}://", schemes[1].name) : ""));
  }
  if (std::ranges::any_of(text, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    return fail("it has a space or a character that needs percent-encoding");
  }
  text = text.substr(0, text.find('#')).substr(scheme->name.size() + 3);
  Url url{.tls = scheme->tls, .port = scheme->default_port};
  url.authority = text.substr(0, text.find_first_of("/?"));
  url.target = text.substr(url.authority.size());
  if (url.target.starts_with('?')) url.target.insert(0, "/");
  return with_host_and_port(std::move(url));
}

std::string join_host_port(std::string_view host, uint16_t port) {
  std::string text(host);
  if (host.find(':') != std::string_view::npos) text = "[" + text + "]";
  return text + ":" + std::to_string(port);
}

std::string percent_encode(std::string_view text) {
  return urls::encode(text, urls::unreserved_chars);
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
