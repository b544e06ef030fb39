#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/bytes.h"
#include "lib/base/result.h"
#include "lib/json/json_view.h"
#include "protocol/api_error.h"
#include "protocol/multipart.h"
#include "protocol/route.h"

namespace warmroute {

// The guess for text that has not been tokenized.
inline constexpr uint32_t kBytesPerToken = 4;

// A client's body, and the few fields of it that routing needs. Immutable, cheap to copy, and
// safe to hand to another thread.
class Request {
 public:
  // `body` may be null. `query` is as sent, without its '?'. An error is the client's 400.
  static Result<Request, ApiError> read(const ApiRoute& route, SharedBytes body,
                                        std::string_view content_type, std::string_view query);

  // The same body, as if sent to `route`, which must take the same kind of body.
  Request sent_to(const ApiRoute& route) const;

  const ApiRoute& route() const { return *state_->route; }
  std::string_view body() const { return state_->body ? state_->body->view() : std::string_view(); }
  const std::string& model() const { return state_->model; }
  bool streaming() const { return state_->streaming; }
  // From max_completion_tokens, max_tokens, max_output_tokens or sampling_params.
  std::optional<uint32_t> max_tokens() const;

  // Null without a JSON body.
  const JsonView* json() const { return state_->json ? &*state_->json : nullptr; }
  // Empty unless the body is multipart.
  const std::vector<FormPart>& form() const { return state_->form; }

  // These read a top-level member of a JSON body.
  JsonValue field(std::string_view key) const { return json() ? (*json())[key] : JsonValue(); }
  std::optional<std::string> string_field(std::string_view key) const {
    return field(key).string();
  }
  // A string's text, or any other value but null as it is written.
  std::optional<std::string> session_id(std::string_view key) const;
  // An integer, a string that holds one, a truncated float or a boolean.
  std::optional<int64_t> priority(std::string_view key) const;

 private:
  struct State {
    const ApiRoute* route = nullptr;
    SharedBytes body;
    std::optional<JsonView> json;
    std::vector<FormPart> form;
    std::string model;
    bool streaming = false;

    Result<void, ApiError> read_json(std::string_view text, std::string_view query);
    Result<void, ApiError> read_form(std::string_view text, std::string_view content_type);
    Result<void, ApiError> read_handshake(std::string_view query);
  };

  explicit Request(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// An integer as Python's int() reads one: space around it, a sign and underscores are allowed.
std::optional<int64_t> parse_priority(std::string_view text);

}  // namespace warmroute
