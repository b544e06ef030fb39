#include "server/routes.h"

#include <algorithm>

#include "protocol/api_error.h"
#include "proxy/errors.h"

namespace warmroute {
namespace {

constexpr std::string_view kParameter = "{}";
constexpr std::string_view kRestOfPath = "{...}";

Task<> respond(http::Exchange& exchange, http::Response response) {
  co_await exchange.respond(std::move(response));
}

// What stands for {} in `path`; empty if the path does not fit.
std::string_view match(std::string_view pattern, std::string_view path) {
  const size_t at = pattern.find('{');
  if (!path.starts_with(pattern.substr(0, at))) return {};
  path.remove_prefix(at);
  if (pattern.ends_with(kRestOfPath)) return path;
  std::string_view segment = path.substr(0, path.find('/'));
  return path.substr(segment.size()) == pattern.substr(at + kParameter.size()) ? segment : "";
}

}  // namespace

void Routes::add(std::string_view method, std::string_view path, Audience audience,
                 Handler handler) {
  auto& table = path.find('{') == std::string_view::npos ? exact_ : patterns_;
  table[std::string(path)].push_back({std::string(method), audience, std::move(handler)});
}

void Routes::add_simple(std::string_view method, std::string_view path, Audience audience,
                        std::function<http::Response(const Incoming&)> answer) {
  add(method, path, audience, [answer = std::move(answer)](Incoming incoming) {
    return respond(incoming.exchange, answer(incoming));
  });
}

Task<> Routes::dispatch(http::Exchange& exchange, LoopContext& loop, Gateway* gateway) const {
  Incoming incoming{exchange, loop, gateway};
  const Methods* methods = find(exchange.head().path, incoming.parameter);
  if (gateway != nullptr && methods != nullptr && methods->front().audience != Audience::clients &&
      exchange.head().path != "/health") {
    return respond(exchange, {404, detail_error(404, "Not Found").body});
  }
  const Method* method = nullptr;
  if (methods != nullptr) {
    auto found = std::ranges::find(*methods, exchange.head().method, &Method::name);
    if (found == methods->end() && exchange.head().method == "HEAD") {
      found = std::ranges::find(*methods, "GET", &Method::name);
    }
    if (found != methods->end()) method = &*found;
  }
  for (const Guard& guard : guards_) {
    auto answer = guard(incoming, method != nullptr ? method->audience : Audience::anyone);
    if (answer) return respond(exchange, std::move(*answer));
  }
  if (method != nullptr) return method->handler(std::move(incoming));
  return respond(exchange, no_route(exchange.head(), methods));
}

bool Routes::has(std::string_view path) const {
  std::string_view parameter;
  return find(path, parameter) != nullptr;
}

const Routes::Methods* Routes::find(std::string_view path, std::string_view& parameter) const {
  if (auto found = exact_.find(path); found != exact_.end()) return &found->second;
  for (const auto& [pattern, methods] : patterns_) {
    parameter = match(pattern, path);
    if (!parameter.empty()) return &methods;
  }
  return nullptr;
}

http::Response Routes::no_route(const http::RequestHead& head, const Methods* other_methods) const {
  // Codex offers a WebSocket first, and only a 426 makes it turn to HTTP at once.
  if (other_methods != nullptr && head.method == "GET" && head.lists("upgrade", "websocket")) {
    return to_response(
        upgrade_required("HTTP/1.1", "This path takes no WebSocket. Use plain HTTP."));
  }
  if (other_methods != nullptr) {
    std::string allowed;
    for (const Method& method : *other_methods) {
      allowed += (allowed.empty() ? "" : ", ") + method.name;
      if (method.name == "GET") allowed += ", HEAD";
    }
    http::Response response{405, detail_error(405, "Method Not Allowed").body};
    response.headers.add("Allow", allowed);
    return response;
  }
  std::string_view path = head.path.substr(0, head.path.find_last_not_of('/') + 1);
  std::string_view parameter;
  if (find(path, parameter) == nullptr) return {404, detail_error(404, "Not Found").body};
  // Relative, since the router cannot know the scheme and host that the client used.
  std::string location = root_path_ + std::string(path);
  if (!head.query.empty()) location.append("?").append(head.query);
  http::Response response{.status = 307, .content_type = {}};
  response.headers.add("Location", location);
  return response;
}

}  // namespace warmroute
