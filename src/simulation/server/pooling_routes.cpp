// The routes that prefill and do not decode. An embedding is a hashed bag of tokens, so texts that
// share words come out alike.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/http/exchange.h"
#include "simulation/server/generate.h"
#include "simulation/server/handlers.h"

namespace warmroute::sim {
namespace {

using Embedding = std::array<float, 32>;
using Inputs = Handled<std::vector<Tokens>>;

float similarity(const Embedding& a, const Embedding& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0F);
}

Embedding embedding_of(const Tokens& tokens) {
  Embedding vector{};
  for (uint32_t token : tokens) ++vector[hash_with(0, token) % vector.size()];
  const float length = std::sqrt(similarity(vector, vector));
  for (float& component : vector) component /= length;
  return vector;
}

std::string vector_json(const Call& call, const Embedding& vector) {
  if (call.json["encoding_format"].equals("base64")) {
    return '"' + to_base64({reinterpret_cast<const char*>(vector.data()), sizeof(Embedding)}) + '"';
  }
  std::string items;
  for (float component : vector) append_item(items, fmt::format("{}", component));
  return "[" + items + "]";
}

// Runs the inputs through the engine, then replies with `write(embeddings)` as the list `key`.
template <class Write>
Task<Handled<>> answer(Call& call, Inputs inputs, std::string_view key, Write write) {
  if (!inputs) co_return fail(inputs.error());
  Batch batch;
  Handled<> started = co_await start_batch(call, *inputs, JsonValue("1"), batch);
  if (!started || !co_await batch.finish(call.exchange.cancellation())) co_return started;

  std::vector<Embedding> embeddings(inputs->size());
  std::ranges::transform(*inputs, embeddings.begin(), embedding_of);
  co_await call.exchange.respond(json_reply(
      fmt::format(R"({{"id":{0},"object":"list","created":{1},"model":{2},"{3}":[{4}],)"
                  R"("usage":{{"prompt_tokens":{5},"total_tokens":{5},"completion_tokens":0}}}})",
                  json_string(call.reply_id("pool-")), unix_now(), json_string(call.model.name),
                  key, write(embeddings), batch.counts().prompt)));
  co_return started;
}

// For the routes with one result per input, which may be a chat. `members` describes one.
template <class Members>
Task<Handled<>> answer_each(Call& call, Members members) {
  Inputs inputs =
      call.json["messages"]
          ? chat_tokens(call).map([](const Tokens& chat) { return std::vector(1, chat); })
          : plain_tokens(call, "input");
  return answer(call, std::move(inputs), "data", [=](const std::vector<Embedding>& embeddings) {
    std::string items;
    for (size_t index = 0; index < embeddings.size(); ++index) {
      append_item(items, fmt::format(R"({{"index":{},{}}})", index, members(embeddings[index])));
    }
    return items;
  });
}

// The query, then the documents.
Inputs query_and_documents(const Call& call, std::string_view query, std::string_view documents) {
  Inputs inputs = plain_tokens(call, query);
  if (!inputs) return inputs;
  if (inputs->size() != 1) return bad_request("The modelled engine scores one query at a time.");
  return plain_tokens(call, documents).map([&](std::vector<Tokens> texts) {
    texts.insert(texts.begin(), inputs->front());
    return texts;
  });
}

// Each document's score and index.
std::vector<std::pair<float, size_t>> scores_of(const std::vector<Embedding>& embeddings) {
  std::vector<std::pair<float, size_t>> scores;
  for (const Embedding& document : std::span(embeddings).subspan(1)) {
    scores.emplace_back(similarity(embeddings.front(), document), scores.size());
  }
  return scores;
}

}  // namespace

Task<Handled<>> embed(Call& call) {
  return answer_each(call, [&call](const Embedding& vector) {
    return R"("object":"embedding","embedding":)" + vector_json(call, vector);
  });
}

Task<Handled<>> pool(Call& call) {
  return answer_each(call, [&call](const Embedding& vector) {
    return R"("object":"pooling","data":)" + vector_json(call, vector);
  });
}

Task<Handled<>> classify(Call& call) {
  return answer_each(call, [](const Embedding& vector) {
    const float first = std::inner_product(vector.begin(), vector.begin() + vector.size() / 2,
                                           vector.begin(), 0.0F);
    return fmt::format(R"("label":"LABEL_{}","probs":[{},{}],"num_classes":2)", first < 0.5 ? 1 : 0,
                       first, 1 - first);
  });
}

Task<Handled<>> score(Call& call) {
  Inputs inputs = call.json["queries"] ? query_and_documents(call, "queries", "documents")
                                       : query_and_documents(call, "text_1", "text_2");
  return answer(call, std::move(inputs), "data", [](const std::vector<Embedding>& embeddings) {
    std::string items;
    for (const auto& [value, index] : scores_of(embeddings)) {
      append_item(items,
                  fmt::format(R"({{"index":{},"object":"score","score":{}}})", index, value));
    }
    return items;
  });
}

Task<Handled<>> rerank(Call& call) {
  auto write = [&call](const std::vector<Embedding>& embeddings) {
    std::vector<JsonValue> documents;
    for (JsonValue text : call.json["documents"].elements()) documents.push_back(text);
    if (documents.empty()) documents.push_back(call.json["documents"]);
    auto scores = scores_of(embeddings);
    std::ranges::sort(scores, std::greater());
    const int64_t wanted = call.json["top_n"].integer().value_or(0);
    if (wanted > 0 && wanted < std::ssize(scores)) scores.resize(wanted);
    std::string items;
    for (const auto& [value, index] : scores) {
      append_item(items,
                  fmt::format(R"({{"index":{},"document":{{"text":{}}},"relevance_score":{}}})",
                              index, documents[index].raw(), value));
    }
    return items;
  };
  return answer(call, query_and_documents(call, "query", "documents"), "results", write);
}

}  // namespace warmroute::sim
