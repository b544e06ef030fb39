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
  chat_batch,
  generate,  // token ids in, token ids out
  cohere_chat,
  cohere_embed,
  generative_scoring,
  decisions,
  invocations,  // SageMaker's, which takes the body of any other API
  render,       // between an API's form and token ids, in either direction
  realtime,
  other,  // a path that the operator has added
};

enum class BodyKind {
  json,
  multipart,
  optional_json,  // the model may come in the query instead
  websocket,      // a handshake has no body, and names its model in the query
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
           api != Api::voices && api != Api::render;
  }
  // False if the time that a request takes says nothing of the engine's speed.
  bool has_known_cost() const {
    return api != Api::realtime && api != Api::chat_batch && api != Api::invocations &&
           api != Api::other;
  }
};

std::span<const ApiRoute> proxy_routes();

// Null for any other path, and for one that the operator has added. Routes live as long as the
// program.
const ApiRoute* find_route(std::string_view path);

}  // namespace warmroute
