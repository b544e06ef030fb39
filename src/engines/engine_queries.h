#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/snapshot.h"
#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/http/client.h"

namespace warmroute {

// What the router needs to call engines on its own behalf, on the control loop.
struct EngineAccess {
  http::Client& client;
  std::string api_key;                          // empty: none is sent
  std::shared_ptr<const http::TlsContext> tls;  // null: the client's default

  // A GET of `path` that carries the key.
  http::Fetch request(std::string_view engine_url, std::string_view path, Duration timeout,
                      Cancellation& stop) const;

  // The body of a reply whose status is below 400. The error names any other status.
  Task<Result<std::string>> body_of(http::Fetch fetch) const;
};

// The means to ask one engine a few questions.
struct EngineProbe {
  const EngineAccess& access;
  std::string url;
  Duration timeout;
  Cancellation& stop;

  Task<Result<std::string>> get(std::string_view path) const {
    return access.body_of(access.request(url, path, timeout, stop));
  }
  // The JSON object at `path`, or "{}" if the engine has no such route. Nothing after any other
  // failure.
  Task<std::optional<std::string>> get_object(std::string path) const;
  std::string host() const { return Url::parse(url)->host; }
};

struct EngineDescription {
  std::vector<ServedModel> models;
  EngineTraits traits;
};

// Reads /v1/models. A card is the same from call to call unless the model changed.
Result<std::vector<ServedModel>> parse_model_list(std::string_view json);

// How a router refuses a sleep route that names no engine. Discovery recognises routers by it.
inline constexpr std::string_view kMissingEngineId = "Invalid request: missing target Engine Id.";

// Asks /is_sleeping. Nothing if the engine has no such route, and so cannot sleep.
Task<Result<std::optional<bool>>> fetch_is_sleeping(const EngineAccess& access, std::string url,
                                                    Duration timeout, Cancellation& stop);

}  // namespace warmroute
