#include "protocol/route.h"

namespace warmroute {
namespace {

constexpr ApiRoute kRoutes[] = {
    {"/v1/chat/completions", "POST", Api::chat, BodyKind::json, true},
    {"/v1/completions", "POST", Api::completions, BodyKind::json, true},
    {"/v1/responses", "POST", Api::responses, BodyKind::json, true},
    {"/v1/messages", "POST", Api::messages, BodyKind::json, true},
    {"/v1/messages/count_tokens", "POST", Api::count_tokens},
    {"/v1/embeddings", "POST", Api::embeddings},
    {"/tokenize", "POST", Api::tokenize},
    {"/detokenize", "POST", Api::detokenize},
    {"/v1/rerank", "POST", Api::rerank},
    {"/rerank", "POST", Api::rerank},
    {"/v1/score", "POST", Api::score},
    {"/score", "POST", Api::score},
    {"/pooling", "POST", Api::pooling},
    {"/classify", "POST", Api::classify},
    {"/v1/audio/speech", "POST", Api::speech},
    {"/v1/audio/voices", "GET", Api::voices, BodyKind::optional_json},
    {"/v1/audio/transcriptions", "POST", Api::transcriptions, BodyKind::multipart},
    {"/v1/audio/translations", "POST", Api::translations, BodyKind::multipart},
    {"/v1/images/generations", "POST", Api::image_generations},
    {"/v1/images/edits", "POST", Api::image_edits, BodyKind::multipart},
    {"/v1/realtime", "GET", Api::realtime, BodyKind::websocket},
    {"/v1/chat/completions/batch", "POST", Api::chat_batch},
    {"/inference/v1/generate", "POST", Api::generate, BodyKind::json, true},
    {"/cohere/v2/chat", "POST", Api::cohere_chat, BodyKind::json, true},
    {"/v2/embed", "POST", Api::cohere_embed},
    {"/v2/rerank", "POST", Api::rerank},
    {"/generative_scoring", "POST", Api::generative_scoring},
    {"/v1/systemone", "POST", Api::decisions},
    {"/invocations", "POST", Api::invocations},
    {"/v1/chat/completions/render", "POST", Api::render},
    {"/v1/completions/render", "POST", Api::render},
    {"/v1/responses/render", "POST", Api::render},
    {"/v1/messages/render", "POST", Api::render},
    {"/cohere/v2/chat/render", "POST", Api::render},
    {"/v1/chat/completions/derender", "POST", Api::render},
    {"/v1/completions/derender", "POST", Api::render},
};

}  // namespace

std::span<const ApiRoute> proxy_routes() { return kRoutes; }

const ApiRoute* find_route(std::string_view path) {
  for (const ApiRoute& route : kRoutes) {
    if (route.path == path) return &route;
  }
  return nullptr;
}

}  // namespace warmroute
