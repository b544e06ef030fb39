#include "protocol/request.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "lib/base/text.h"
#include "lib/base/url.h"

namespace warmroute {
namespace {

auto invalid_request(const std::string& text) {
  return fail(plain_error(400, "Invalid request: " + text));
}

std::string describe(JsonFault fault) {
  if (fault == JsonFault::invalid) return "request body must be valid JSON.";
  if (fault == JsonFault::not_an_object) return "request body must be a JSON object.";
  return "request body has more than " + std::to_string(JsonView::kMaxMembers) + " members.";
}

// The engine validates with pydantic, which takes all of these for true.
bool means_true(std::string_view text) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"true", "1", "1.0", "yes", "on", "t", "y"},
      [&](std::string_view word) { return equals_ignoring_case(text, word); });
}

// The name is copied, and copies are outside the memory budget.
constexpr size_t kMaxModelBytes = 16 << 10;

auto model_too_long() {
  return fail(
      openai_error(400, "invalid_request_error", "The model's name is longer than 16 KiB."));
}

std::optional<uint32_t> token_limit(JsonValue value) {
  const auto limit = value.integer();
  if (!limit || *limit < 0) return std::nullopt;
  return std::min<int64_t>(*limit, std::numeric_limits<uint32_t>::max());
}

}  // namespace

Result<Request, ApiError> Request::read(const ApiRoute& route, SharedBytes body,
                                        std::string_view content_type, std::string_view query) {
  auto state = std::make_shared<State>();
  state->route = &route;
  state->body = std::move(body);
  const std::string_view text = state->body ? state->body->view() : std::string_view();
  auto read = route.body == BodyKind::multipart   ? state->read_form(text, content_type)
              : route.body == BodyKind::websocket ? state->read_handshake(query)
                                                  : state->read_json(text, query);
  if (!read) return fail(std::move(read.error()));
  return Request(std::move(state));
}

Request Request::sent_to(const ApiRoute& route) const {
  auto state = std::make_shared<State>(*state_);
  state->route = &route;
  return Request(std::move(state));
}

Result<void, ApiError> Request::State::read_json(std::string_view text, std::string_view query) {
  std::optional<std::string> name;
  if (!text.empty()) {
    auto view = JsonView::parse(text);
    if (!view) return invalid_request(describe(view.error()));
    json = std::move(*view);
    const JsonValue given = (*json)["model"];
    if (given.escaped().size() > kMaxModelBytes) return model_too_long();
    name = given.string();
    const JsonValue stream = (*json)["stream"];
    streaming = stream && means_true(stream.is_string() ? stream.escaped() : stream.raw());
  }
  if (!name && route->body == BodyKind::optional_json) name = query_parameter(query, "model");
  if (!name) return invalid_request("missing 'model' in request body.");
  model = std::move(*name);
  return {};
}

Result<void, ApiError> Request::State::read_form(std::string_view text,
                                                 std::string_view content_type) {
  auto parts = parse_form(content_type, text);
  if (!parts) return fail(plain_error(400, "Invalid multipart/form-data request"));
  form = std::move(*parts);
  if (route->api == Api::transcriptions && find_part(form, "file") == nullptr) {
    return invalid_request("missing 'file' in form data.");
  }
  const FormPart* name = find_part(form, "model");
  if (name == nullptr) return invalid_request("missing 'model' in form data.");
  if (name->content.size() > kMaxModelBytes) return model_too_long();
  model = name->content;
  const FormPart* stream = find_part(form, "stream");
  streaming = stream != nullptr && means_true(stream->content);
  return {};
}

Result<void, ApiError> Request::State::read_handshake(std::string_view query) {
  model = query_parameter(query, "model").value_or("");
  if (model.size() > kMaxModelBytes) return model_too_long();
  if (!model.empty()) return {};
  return fail(openai_error(
      400, "invalid_request_error",
      "A WebSocket must name its model in the URL: " + std::string(route->path) + "?model=NAME."));
}

std::optional<uint32_t> Request::max_tokens() const {
  if (route().api == Api::generate) return token_limit(field("sampling_params")["max_tokens"]);
  for (std::string_view key : {"max_completion_tokens", "max_tokens", "max_output_tokens"}) {
    if (const auto limit = token_limit(field(key))) return limit;
  }
  return std::nullopt;
}

std::optional<std::string> Request::session_id(std::string_view key) const {
  const JsonValue value = field(key);
  if (value.is_missing_or_null()) return std::nullopt;
  return value.is_string() ? value.string() : std::string(value.raw());
}

std::optional<int64_t> Request::priority(std::string_view key) const {
  const JsonValue value = field(key);
  if (const auto integer = value.integer()) return integer;
  if (const auto boolean = value.boolean()) return *boolean ? 1 : 0;
  if (const auto text = value.string()) return parse_priority(*text);
  const auto number = value.number();
  if (number && std::abs(*number) < 0x1p63) return static_cast<int64_t>(*number);
  return std::nullopt;
}

std::optional<int64_t> parse_priority(std::string_view text) {
  text = trim(text);
  std::string plain = text.starts_with('-') ? "-" : "";
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  bool after_digit = false;
  for (char c : text) {
    const bool digit = c >= '0' && c <= '9';
    if (!digit && (c != '_' || !after_digit)) return std::nullopt;
    if (digit) plain += c;
    after_digit = digit;
  }
  return after_digit ? parse_integer(plain) : std::nullopt;
}

}  // namespace warmroute
