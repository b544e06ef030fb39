#include "extensions/replicas/store_url.h"

#include <fmt/core.h>

#include "lib/base/text.h"

namespace warmroute::replicas {
namespace {

constexpr uint16_t kDefaultPort = 6379;

// A lone word is the password, as it is to redis-cli.
void read_credentials(std::string_view text, StoreUrl& url) {
  if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
    url.user = percent_decode(text.substr(0, colon));
    text.remove_prefix(colon + 1);
  }
  url.password = percent_decode(text);
}

}  // namespace

Result<StoreUrl> StoreUrl::parse(std::string_view text) {
  text = trim(text);  // a Secret often ends in a line break
  auto has_scheme = [&](std::string_view start) { return starts_with_ignoring_case(text, start); };
  const bool tls = has_scheme("rediss://") || has_scheme("valkeys://");
  if (!tls && !has_scheme("redis://") && !has_scheme("valkey://")) {
    return fail("it does not start with redis:// or rediss://");
  }
  text.remove_prefix(text.find("://") + 3);

  StoreUrl url;
  // The last, so that no part of a password with an unescaped / or @ is taken for the host.
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    read_credentials(text.substr(0, at), url);
    text.remove_prefix(at + 1);
  }
  if (text.find_first_of("?#") != std::string_view::npos) {
    return fail("it has options after a ? or #, and none are supported");
  }
  Result<Url> server = Url::parse(fmt::format("{}://{}", tls ? "https" : "http", text));
  if (!server) return fail(server.error());
  url.server = std::move(*server);
  const std::string& authority = url.server.authority;
  if (authority == url.server.host || authority.ends_with(']')) url.server.port = kDefaultPort;
  if (url.server.target.size() > 1) {
    const auto database = parse_integer(url.server.target.substr(1));
    if (!database || *database < 0 || *database > INT32_MAX) {
      return fail("its path is not the number of a database");
    }
    url.database = static_cast<uint32_t>(*database);
  }
  return url;
}

std::string StoreUrl::shown() const {
  return fmt::format("{}://{}/{}", server.tls ? "rediss" : "redis",
                     join_host_port(server.host, server.port), database);
}

}  // namespace warmroute::replicas
