#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"
#include "lib/http/message.h"
#include "lib/json/json_view.h"
#include "protocol/api_error.h"
#include "protocol/multipart.h"
#include "simulation/server/engine_state.h"

namespace warmroute::sim {

// One request to a modelled engine.
struct Call {
  EngineState& engine;
  http::Exchange& exchange;
  const http::RequestHead& head;
  Model model;  // the one that it names, or else the engine's first
  JsonView json;
  std::vector<FormPart> form;
  std::optional<Fault> fault;             // one that strikes once generation has begun
  std::shared_ptr<LoggedRequest> logged;  // set on the routes that a router proxies

  bool wants(std::string_view flag) const { return json[flag].boolean() == true; }
  // Empty if the form has no such part.
  std::string_view form_field(std::string_view name) const;
  // `prefix`, then the client's X-Request-Id or a new id.
  std::string reply_id(std::string_view prefix) const;
};

template <class T = void>
using Handled = Result<T, ApiError>;
using Answer = Handled<http::Response>;

inline auto bad_request(std::string_view message) {
  return fail(openai_error(400, "BadRequestError", message));
}
inline auto not_found(std::string_view message) {
  return fail(openai_error(404, "NotFoundError", message));
}
inline auto unknown_response(std::string_view id) {
  return not_found("Response with id '" + std::string(id) + "' not found.");
}

inline http::Response json_reply(std::string body) { return {.body = std::move(body)}; }

// Adds one item to the text between a JSON array's brackets or an object's braces.
inline void append_item(std::string& items, std::string_view item) {
  if (!items.empty()) items += ',';
  items += item;
}

std::string json_array(std::span<const uint32_t> numbers);

// The decoded tokens, as a JSON string.
std::string json_text(const Model& model, std::span<const uint32_t> tokens);

inline int64_t unix_now() { return static_cast<int64_t>(unix_seconds()); }

}  // namespace warmroute::sim
