#include "extensions/console/page.h"

#include "embedded/console_page.h"

namespace warmroute::console {
namespace {

// With no trusted type allowed, the browser refuses to parse any string as markup.
constexpr std::string_view kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

std::string_view content_type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  return "text/javascript; charset=utf-8";
}

http::Response page_reply(std::string_view name, std::string_view text) {
  http::Response response{200, std::string(text), content_type_of(name)};
  response.headers.add("Content-Security-Policy", kContentSecurityPolicy)
      .add("X-Content-Type-Options", "nosniff")
      .add("Referrer-Policy", "same-origin")
      .add("Cache-Control", "no-cache");
  return response;
}

}  // namespace

void add_page_routes(Routes& routes) {
  for (const auto& [name, text] : embedded::console_page) {
    const std::string path = name == "index.html" ? "/console" : "/console/" + std::string(name);
    routes.add_simple("GET", path, Audience::anyone,
                      [name, text](const Incoming&) { return page_reply(name, text); });
  }
}

}  // namespace warmroute::console
