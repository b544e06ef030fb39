#pragma once

#include <span>
#include <string_view>

namespace warmroute {

enum class Api {
  chat,
  completions,
  embeddings,
  responses,
  messages,
  count_tokens,
  tokenize,
  detokenize,
  rerank,
  score,
  pooling,
  classify,
  speech,
  voices,
  transcriptions,
  translations,
  image_generations,
  image_edits,
};

enum class BodyKind {
  json,
  multipart,
  optional_json,  // the model may come in the query instead
};

// A path that is forwarded to an engine which serves the request's model.
struct ApiRoute {
  std::string_view path;
  std::string_view method;
  Api api;
  BodyKind body = BodyKind::json;
  bool generates_text = false;  // it has a prefill and a decode, which two engines may share

  // False for the routes that an engine's front end answers, even while its core is dead.
  bool runs_model() const {
    return api != Api::tokenize && api != Api::detokenize && api != Api::count_tokens &&
           api != Api::voices;
  }
};

std::span<const ApiRoute> proxy_routes();

// Null for any other path. Routes live as long as the program.
const ApiRoute* find_route(std::string_view path);

}  // namespace warmroute
