#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lib/base/string_map.h"
#include "proxy/incoming.h"

namespace warmroute {

// Who may use a route when clients need keys.
enum class Audience { anyone, clients, admins };

// Finds the handler for a path, and answers as FastAPI does when there is none. Fill it before
// serving begins; any loop may then use it.
class Routes {
 public:
  using Handler = std::function<Task<>(Incoming)>;
  // Sees each request first, and may answer it. Without a route the audience is `anyone`.
  using Guard = std::function<std::optional<http::Response>(Incoming&, Audience)>;

  // `root_path` is the prefix that a proxy in front has stripped.
  explicit Routes(std::string root_path) : root_path_(std::move(root_path)) {}

  // The path may have one {}, which stands for a segment, or end in {...}, which stands for all the
  // rest. A handler of GET also gets HEAD, and the body that it writes is dropped.
  void add(std::string_view method, std::string_view path, Audience audience, Handler handler);
  // For a route that answers at once.
  void add_simple(std::string_view method, std::string_view path, Audience audience,
                  std::function<http::Response(const Incoming&)> answer);
  void add_guard(Guard guard) { guards_.push_back(std::move(guard)); }
  bool has(std::string_view path) const;

  // A gateway's clients reach only /health and the routes that are for clients.
  Task<> dispatch(http::Exchange& exchange, LoopContext& loop, Gateway* gateway = nullptr) const;

 private:
  struct Method {
    std::string name;
    Audience audience;
    Handler handler;
  };
  using Methods = std::vector<Method>;

  const Methods* find(std::string_view path, std::string_view& parameter) const;
  http::Response no_route(const http::RequestHead& head, const Methods* other_methods) const;

  std::string root_path_;
  std::vector<Guard> guards_;
  StringMap<Methods> exact_;
  StringMap<Methods> patterns_;
};

}  // namespace warmroute
