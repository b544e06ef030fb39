#include "extensions/console/route_guess.h"

#include <algorithm>

#include "lib/base/text.h"

namespace warmroute::console {
namespace {

std::string_view guess_json_path(const Request& request, const http::RequestHead& head) {
  auto has = [&](auto... keys) { return (static_cast<bool>(request.field(keys)) || ...); };
  if (has("messages")) {
    const bool is_anthropic = has("system", "stop_sequences") || head.find("anthropic-version");
    return is_anthropic ? "/v1/messages" : "/v1/chat/completions";
  }
  if (has("instructions", "previous_response_id", "input") && !has("voice")) {
    const auto items = request.field("input").elements();
    const bool generates = has("instructions", "previous_response_id", "max_output_tokens", "tools",
                               "stream", "store", "temperature", "reasoning") ||
                           (!items.empty() && items.begin()->is_object());
    return generates ? "/v1/responses" : "/v1/embeddings";
  }
  if (has("voice")) return "/v1/audio/speech";
  if (has("prompt")) return has("size") ? "/v1/images/generations" : "/v1/completions";
  if (has("query")) return "/v1/rerank";
  if (has("text_1", "queries")) return "/v1/score";
  if (has("tokens")) return "/detokenize";
  return "/v1/chat/completions";
}

std::string_view guess_form_path(const Request& request) {
  const bool has_image = std::ranges::any_of(
      request.form(), [](const FormPart& part) { return part.name.starts_with("image"); });
  return has_image ? "/v1/images/edits" : "/v1/audio/transcriptions";
}

}  // namespace

const ApiRoute& route_for_reading(const http::RequestHead& head) {
  const bool is_form =
      starts_with_ignoring_case(head.find("content-type").value_or(""), "multipart/");
  return *find_route(is_form ? "/v1/audio/transcriptions" : "/v1/chat/completions");
}

const ApiRoute& guess_route(const Request& request, const http::RequestHead& head) {
  return *find_route(request.json() != nullptr ? guess_json_path(request, head)
                                               : guess_form_path(request));
}

}  // namespace warmroute::console
