#include "extensions/batches/answers.h"

#include <fmt/core.h>

#include "lib/telemetry/log.h"
#include "proxy/errors.h"

namespace warmroute::batches {

std::string owner_of(const Incoming& incoming) { return incoming.key ? incoming.key->name : ""; }

ApiError not_found(std::string_view kind, std::string_view id) {
  constexpr size_t kMaxShownIdBytes = 256;
  return plain_error(404, fmt::format("{} {} not found", kind, id.substr(0, kMaxShownIdBytes)));
}

ApiError storage_failed(std::string_view doing, const StorageError& error) {
  const std::string text = fmt::format("Failed to {}: {}", doing, error.cause);
  if (!error.is_busy) log::warning("{}", text);
  // OpenAI's client shows the cause only if it comes in this shape.
  ApiError refusal = openai_error(error.is_busy ? 503 : 500, "storage_error", text);
  refusal.retry_after_s = error.is_busy ? 1 : 0;
  return refusal;
}

Task<> send_answer(http::Exchange& exchange, Answer answer) {
  co_await exchange.respond(answer ? http::Response{200, std::move(*answer)}
                                   : to_response(std::move(answer.error())));
}

Task<> answer_from_store(Incoming& incoming, Storage& storage, std::string_view doing,
                         std::function<Answer(Store&)> work) {
  Stored<Answer> answer = co_await storage.with_store(std::move(work));
  co_await send_answer(incoming.exchange,
                       answer ? std::move(*answer) : fail(storage_failed(doing, answer.error())));
}

}  // namespace warmroute::batches
