#include "extensions/semantic_cache/served_model.h"

#include <iterator>
#include <vector>

#include "extensions/semantic_cache/digest.h"
#include "lib/base/text.h"
#include "lib/json/json_builder.h"
#include "proxy/reply_capture.h"

namespace warmroute::semantic {
namespace {

constexpr size_t kMaxEmbeddingReplyBytes = 1 << 20;

// Some servers cut a text to their window without a word. So a text that might not fit is sent a
// second time with an ending: if that changes nothing, the server did not read that far.
constexpr size_t kBytesThatFitAnyWindow = 120;
constexpr const char* kEnding = " Purple zebras juggle volcanoes.";
constexpr float kUnchanged = 0.9999F;

// An English model reads any Thai or Chinese word, or emoji, as one unknown token, and a server
// does not say so. So such a text is sent with two words that those models cannot tell apart.
constexpr const char* kCatAndDog[] = {"猫", "狗"};

// Accents, typographic punctuation and currency signs count as Latin.
bool is_latin(std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at, 3);
    if (rest >= "\u0370" && (rest < "\u2000" || rest >= "\u20d0")) return false;
  }
  return true;
}

Result<std::vector<Embedding>> read_embeddings(std::string_view body, size_t count, int64_t space) {
  const auto miscounted = fail("the reply does not hold one embedding for each text");
  std::vector<Embedding> embeddings(count);
  int64_t position = 0;
  for (JsonValue item : JsonValue(trim(body))["data"].elements()) {
    std::vector<float> values;
    for (JsonValue number : item["embedding"].elements())
      values.push_back(static_cast<float>(number.number().value_or(NAN)));
    values.shrink_to_fit();
    auto embedding = Embedding::of(space, std::move(values));
    if (!embedding) return fail(embedding.error());
    const auto index = static_cast<size_t>(item["index"].integer().value_or(position++));
    if (index >= count) return miscounted;
    embeddings[index] = std::move(*embedding);
  }
  for (const Embedding& embedding : embeddings) {
    if (embedding.empty() || !embedding.is_comparable_to(embeddings.front())) return miscounted;
  }
  return embeddings;
}

}  // namespace

Task<Result<Embedding>> embed_by_request(Proxy& proxy, const Call& call, std::string model,
                                         std::string text, TimePoint deadline) {
  const bool may_be_cut = text.size() > kBytesThatFitAnyWindow;
  const bool may_be_unknown = !is_latin(text);
  JsonArrayBuilder inputs;
  inputs.push(text);
  if (may_be_cut) inputs.push(text + kEnding);
  if (may_be_unknown) inputs.push(kCatAndDog[0]).push(kCatAndDog[1]);
  JsonObjectBuilder json;
  const std::string body =
      json.set("model", model).set("encoding_format", "float").set("input", inputs).take();
  OwnRequest request{.route = *find_route("/v1/embeddings"),
                     .body = body,
                     .id = call.id + "-embedding",
                     .key = call.key,
                     .is_internal = true};
  add_credentials(request.headers, call, "");

  Cancellation late;
  Timer timer([&] { late.cancel(); });
  timer.set(deadline);
  ReplyCapture reply(kMaxEmbeddingReplyBytes);
  const Outcome outcome = co_await proxy.serve_own(call.loop, std::move(request), reply, late);
  if (late.cancelled()) co_return fail("it passed --semantic-cache-timeout");
  if (!reply.finished()) co_return fail("the reply broke off");
  if (!outcome.succeeded()) co_return fail(fmt::format("status {}", outcome.status));

  auto embeddings =
      read_embeddings(reply.body(), inputs.size(), short_form(Hasher().add(model).finish()));
  if (!embeddings) co_return fail(embeddings.error());
  const auto agrees_with_next = [&](size_t index) {
    return (*embeddings)[index].similarity_to((*embeddings)[index + 1]) >= kUnchanged;
  };
  const bool is_unreadable = (may_be_cut && agrees_with_next(0)) ||
                             (may_be_unknown && agrees_with_next(inputs.size() - 2));
  co_return is_unreadable ? Embedding() : std::move(embeddings->front());
}

}  // namespace warmroute::semantic
