#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/string_map.h"
#include "http/exchange.h"
#include "proxy/loop_context.h"

namespace warmroute {

// A request that has found its route.
struct Visit {
  http::Exchange& exchange;
  LoopContext& loop;
  std::string_view parameter;  // what stood for {} in the route's path, not decoded
};

// Finds the handler for a path, and answers as FastAPI does when there is none. Fill it before
// serving begins; any loop may then use it.
class Routes {
 public:
  using Handler = std::function<Task<>(Visit)>;

  // `root_path` is the prefix that a proxy in front has stripped.
  explicit Routes(std::string root_path) : root_path_(std::move(root_path)) {}

  // The path may have one {}, which stands for a segment.
  void add(std::string_view method, std::string_view path, Handler handler);
  // For a route that answers at once.
  void add_simple(std::string_view method, std::string_view path,
                  std::function<http::Response(const Visit&)> answer);

  Task<> dispatch(http::Exchange& exchange, LoopContext& loop) const;

 private:
  using Methods = std::vector<std::pair<std::string, Handler>>;

  const Methods* find(std::string_view path, std::string_view& parameter) const;
  http::Response no_route(const http::RequestHead& head, const Methods* other_methods) const;

  std::string root_path_;
  StringMap<Methods> exact_;
  StringMap<Methods> patterns_;
};

}  // namespace warmroute
