#include "extensions/access/cors.h"

#include <algorithm>

#include "lib/base/text.h"

namespace warmroute {
namespace {

constexpr std::string_view kExposedHeaders =
    "X-Request-Id, X-Warmroute-Engine, Retry-After, X-Warmroute-Target, Request-Id, "
    "X-Should-Retry, "
    "X-Ratelimit-Limit-Requests, X-Ratelimit-Remaining-Requests, X-Ratelimit-Reset-Requests, "
    "X-Ratelimit-Limit-Tokens, X-Ratelimit-Remaining-Tokens, X-Ratelimit-Reset-Tokens";

class Cors : public Extension {
 public:
  explicit Cors(std::vector<std::string> origins) : origins_(std::move(origins)) {
    for (std::string& origin : origins_) {
      if (origin.ends_with('/')) origin.pop_back();
    }
  }

  void attach(Routes& routes, Proxy& /*proxy*/) override {
    routes.add_guard([this](Incoming& incoming, Audience) { return inspect(incoming.exchange); });
  }

 private:
  bool allows(std::string_view origin) const {
    return std::ranges::any_of(origins_, [&](const std::string& listed) {
      return listed == "*" || equals_ignoring_case(listed, origin);
    });
  }

  std::optional<http::Response> inspect(http::Exchange& exchange) const {
    const http::RequestHead& head = exchange.head();
    http::Headers& always = exchange.standing_headers().add("Vary", "Origin");
    auto origin = head.find("origin");
    if (!origin || !allows(*origin)) return std::nullopt;
    always.add("Access-Control-Allow-Origin", *origin);
    if (head.method != "OPTIONS" || !head.find("access-control-request-method")) {
      always.add("Access-Control-Expose-Headers", kExposedHeaders);
      return std::nullopt;
    }
    http::Response preflight{.status = 204, .content_type = {}};
    preflight.headers.add("Access-Control-Allow-Methods", "GET, POST, DELETE")
        .add("Access-Control-Max-Age", "600");
    if (auto asked = head.find("access-control-request-headers")) {
      preflight.headers.add("Access-Control-Allow-Headers", *asked);
    }
    return preflight;
  }

  std::vector<std::string> origins_;
};

}  // namespace

std::unique_ptr<Extension> make_cors(std::vector<std::string> origins) {
  return std::make_unique<Cors>(std::move(origins));
}

}  // namespace warmroute
