#include "extensions/batches/line_sender.h"

#include <fmt/core.h>

#include <algorithm>

#include "extensions/batches/objects.h"
#include "lib/base/backoff.h"
#include "proxy/reply_capture.h"

namespace warmroute::batches {
namespace {

// For failures that the line itself may cause, as one that crashes its engine does.
constexpr int kMaxTries = 3;
constexpr size_t kMaxLineReplyBytes = 64 << 20;

LineResult result_of_capture(const Batch& batch, const Line& line, const Outcome& outcome,
                             ReplyCapture& reply) {
  if (reply.too_long()) {
    return result_without_reply(batch, line, "response_too_large",
                                "The reply is larger than 64 MiB.");
  }
  if (reply.finished() && outcome.status < 400 && !outcome.succeeded()) {
    return result_without_reply(batch, line, "engine_error",
                                "The engine gave " + describe_failure(outcome) + ".");
  }
  if (!reply.finished()) {
    return result_without_reply(batch, line, "engine_error", "The reply broke off.");
  }
  return result_of_reply(batch, line, reply.status(), reply.body());
}

}  // namespace

InputReader::ModelCheck LineSender::known_models() const {
  return [table = parts_.loop.routing()](std::string_view model) {
    return table->find(table->resolve(model)) != nullptr;
  };
}

Task<std::optional<LineResult>> LineSender::send(const Batch& batch, const Line& line,
                                                 Cancellation& cancellation, OnDelay on_delay) {
  Backoff backoff(std::chrono::milliseconds(250), std::chrono::seconds(10));
  for (int tries_left = kMaxTries; !cancellation.cancelled();) {
    auto result = co_await try_once(batch, line, cancellation, tries_left);
    if (result) co_return std::move(*result);
    if (cancellation.cancelled()) break;
    parts_.retries.add();
    on_delay(result.error().reason);
    co_await sleep_for(std::max(backoff.next(), result.error().at_least), &cancellation);
  }
  co_return std::nullopt;
}

// The body is read again for each try, so that a line that waits holds no memory.
Task<Result<LineResult, LineSender::Delay>> LineSender::try_once(const Batch& batch,
                                                                 const Line& line,
                                                                 Cancellation& cancellation,
                                                                 int& tries_left) {
  const Slots::Slot slot = co_await slots_.take(cancellation);
  if (!slot) co_return fail(Delay{});
  const Slots::Slot memory = co_await body_bytes_.take(cancellation, line.body_bytes);
  if (!memory) co_return fail(Delay{});
  Storage& storage = parts_.storage;
  const auto body = co_await storage.with_disk([&] {
    storage.folder().require_room();
    return DiskFile::to_read(storage.folder().path_of(batch.input_disk_name))
        .read(line.body_offset, line.body_bytes);
  });
  if (!body) co_return fail(Delay{body.error().cause});
  if (cancellation.cancelled()) co_return fail(Delay{});

  OwnRequest request{.route = *find_route(batch.endpoint),
                     .body = *body,
                     .id = request_id_of(batch, line),
                     .background = true};
  bool lacks_credentials = false;
  if (parts_.find_key) {
    request.key = parts_.find_key(batch.owner);
    if (!request.key) co_return fail(Delay{"its key is no longer in the keys file"});
  } else {
    const std::optional<http::Headers> credentials = parts_.credentials.headers_for(batch);
    lacks_credentials = !credentials;
    request.headers = credentials.value_or(http::Headers());
  }
  // A router that starts along with its engines has not heard of their models yet.
  if (!line.known_model.empty() && !known_models()(line.known_model)) {
    co_return fail(Delay{"no engine has had a line's model since the router started"});
  }
  ReplyCapture reply(kMaxLineReplyBytes);
  const Outcome outcome =
      co_await parts_.proxy.serve_own(parts_.loop, std::move(request), reply, cancellation);

  const int status = outcome.status;
  if (cancellation.cancelled() && !outcome.succeeded()) co_return fail(Delay{});
  if (lacks_credentials && (status == 401 || status == 403)) {
    co_return fail(
        Delay{"a restart lost its credentials; it goes on when its creator retrieves it"});
  }
  // An unreachable fleet is waited for as a busy one is.
  const bool may_wait = outcome.verdict == Verdict::busy || status == 503;
  const bool is_fault = !outcome.succeeded() && outcome.verdict != Verdict::client_fault;
  if (may_wait || (is_fault && --tries_left > 0)) {
    co_return fail(Delay{status < 400 ? (outcome.error ? "a reply broke off"
                                                       : "a line got " + describe_failure(outcome))
                                      : fmt::format("a line got {}", status),
                         outcome.retry_after});
  }
  auto result =
      co_await storage.with_disk([&] { return result_of_capture(batch, line, outcome, reply); });
  if (!result) co_return fail(Delay{result.error().cause});
  co_return std::move(*result);
}

}  // namespace warmroute::batches
