#include "extensions/replicas/store_url.h"

#include <fmt/core.h>

#include "lib/base/text.h"

namespace warmroute::replicas {
namespace {

constexpr UrlScheme kStoreSchemes[] = {{"redis", 6379, false},
                                       {"rediss", 6379, true},
                                       {"valkey", 6379, false},
                                       {"valkeys", 6379, true}};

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
  std::string address(trim(text));  // a Secret often ends in a line break
  StoreUrl url;
  // Credentials end at the last @, so that a password may hold an unescaped / or @.
  const size_t start = std::min(address.find("://"), address.size()) + 3;
  if (const size_t at = address.rfind('@'); at != std::string::npos && at >= start) {
    read_credentials(address.substr(start, at - start), url);
    address.erase(start, at + 1 - start);
  }
  Result<Url> server = Url::parse(address, kStoreSchemes);
  if (!server) return fail(server.error());
  if (address.find_first_of("?#") != std::string::npos) {
    return fail("it has options after a ? or #, and none are supported");
  }
  url.server = std::move(*server);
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
