#include "extensions/callbacks/callbacks.h"

#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

constexpr size_t kMaxBytesEncodedOnLoop = 64 << 10;
constexpr size_t kMaxPostSenders = 32;
// What a message takes beside its texts.
constexpr size_t kEnvelopeBytes = 2048;
constexpr Duration kRestartPollInterval = std::chrono::milliseconds(20);

http::Fetch post_to(const CallbackEndpoint& endpoint, std::string message, TimePoint deadline,
                    Cancellation* cancellation) {
  http::Headers headers;
  headers.add("Content-Type", "application/json").add_bearer(endpoint.token);
  return {.method = "POST",
          .url = endpoint.url,
          .headers = std::move(headers),
          .body = std::move(message),
          .timeout = std::max(deadline - Clock::now(), kRestartPollInterval),
          .tls = endpoint.tls,
          .cancellation = cancellation};
}

}  // namespace

struct Callbacks::Post {
  CalledRequest request;
  CalledReply reply;
  MemoryBudget::Charge charge;

  // With a form's files, which are held though they are not sent.
  size_t held_bytes() const {
    return request.members.bytes() + request.request.body().size() +
           (reply.body ? reply.body->size() : 0);
  }
};

Callbacks::Callbacks(CallbackSettings settings, log::Settings logging, const ExtensionHost& host)
    : settings_(std::move(settings)),
      host_(host),
      reply_memory_(settings_.max_memory_bytes / 2),
      message_memory_(settings_.max_memory_bytes / 2),
      supervisor_(settings_, logging) {}

Task<> Callbacks::run(Cancellation& stop) {
  co_await supervisor_.run(stop);
  co_await senders_.join(Clock::now() + settings_.timeout);
  has_stopped_ = true;
  dropped_.add(std::exchange(posts_, {}).size());
  co_await senders_.stop();
  co_await supervisor_.stop_adapter();
}

Task<Outcome> Callbacks::handle(const Call& call, Request request, http::ReplyWriter& out,
                                const Rest& rest) {
  return supervisor_.is_on() ? call_around(call, std::move(request), out, rest)
                             : rest(call, std::move(request), out);
}

Task<Outcome> Callbacks::call_around(const Call& call, Request request, http::ReplyWriter& out,
                                     const Rest& rest) {
  std::optional<CalledRequest> called(std::in_place, call, request);
  Result<CallbackAnswer> answer = co_await ask_before(call, *called);
  if (!answer && !call.cancellation.cancelled()) {
    pre_failed_.add();
    log::warning("The callback before request {} failed: {}", call.id, answer.error());
    if (settings_.fails_open) answer = CallbackAnswer();
  } else if (answer) {
    (answer->response ? answered_ : passed_).add();
  }
  if (!answer) {
    co_return co_await refuse(
        call, out,
        openai_error(503, "callback_failed",
                     "The callback that checks requests failed: " + answer.error() + "."));
  }
  if (answer->response) {
    answer->response->headers.remove("x-request-id");
    co_return co_await respond(call, out, std::move(*answer->response));
  }
  if (!answer->wants_post_request) {
    called.reset();
    co_return co_await rest(call, std::move(request), out);
  }
  // A socket's frames are no body.
  const bool is_socket = request.route().body == BodyKind::websocket;
  ReplyCapture capture(out, is_socket ? 0 : settings_.max_reply_bytes, &reply_memory_);
  Outcome outcome = co_await rest(call, std::move(request), capture);
  if (outcome.relayed || outcome.succeeded()) queue_post(std::move(*called), CalledReply(capture));
  co_return outcome;
}

Task<Result<CallbackAnswer>> Callbacks::ask_before(const Call& call, const CalledRequest& request) {
  const size_t bytes = request.sent_bytes();
  MemoryBudget::Charge charge(&message_memory_);
  if (!charge.resize(bytes + kEnvelopeBytes)) {
    co_return fail("there is no room for the message (--callbacks-max-memory)");
  }
  auto reply = co_await deliver(
      call.loop.client(), bytes > kMaxBytesEncodedOnLoop,
      [&] { return pre_request_message(request); }, &call.cancellation);
  co_return reply.and_then(read_answer);
}

void Callbacks::queue_post(CalledRequest request, CalledReply reply) {
  auto post = std::make_shared<Post>(std::move(request), std::move(reply),
                                     MemoryBudget::Charge(&message_memory_));
  const size_t bytes = post->held_bytes() + kEnvelopeBytes;
  // Leave half of the message budget to pre-request calls, which clients wait for.
  if (message_memory_.used() + bytes > settings_.max_memory_bytes / 4 ||
      !post->charge.resize(bytes)) {
    return dropped_.add();
  }
  control_loop_->post([this, post = std::move(post)] {
    if (has_stopped_) return dropped_.add();
    posts_.push_back(post);
    if (senders_.size() < kMaxPostSenders) senders_.spawn(send_posts());
  });
}

Task<> Callbacks::send_posts() {
  while (!posts_.empty()) {
    const std::shared_ptr<Post> post = std::move(posts_.front());
    posts_.pop_front();
    const bool is_slow =
        post->held_bytes() > kMaxBytesEncodedOnLoop || !post->reply.content_encoding.empty();
    auto write = [&] {
      return post_request_message(post->request, post->reply, settings_.max_reply_bytes);
    };
    auto sent = co_await deliver(host_.control_client, is_slow, write, &senders_.cancellation());
    (sent ? delivered_ : post_failed_).add();
    if (!sent) log::warning("The callback after a request failed: {}", sent.error());
  }
}

Task<Result<std::string>> Callbacks::deliver(http::Client& client, bool is_slow_to_write,
                                             std::function<std::string()> write,
                                             Cancellation* cancellation) {
  const TimePoint deadline = Clock::now() + settings_.timeout;
  do {
    if (!supervisor_.is_on()) co_return std::string();
    const std::shared_ptr<const CallbackEndpoint> endpoint = supervisor_.endpoint();
    if (!endpoint) continue;
    std::optional<std::string> message;
    if (is_slow_to_write) {
      message = co_await host_.workers.run(write);
    } else {
      message = write();
    }
    if (!message) co_return fail("the router's workers are busy");
    auto reply =
        co_await client.fetch(post_to(*endpoint, std::move(*message), deadline, cancellation));
    if (reply && reply->head.status / 100 == 2) co_return std::move(reply->body);
    if (reply) co_return fail("it answered with status " + std::to_string(reply->head.status));
    // An adapter that has been replaced answers all that it has read before it exits.
    const http::Fault fault = reply.error().fault;
    const auto successor = supervisor_.endpoint();
    const bool was_replaced = !supervisor_.is_on() || (successor && successor != endpoint);
    const bool is_unread =
        fault == http::Fault::unreachable || (fault == http::Fault::disconnected && was_replaced);
    if (!endpoint->is_supervised || !is_unread) co_return fail(reply.error().cause);
  } while (Clock::now() < deadline && co_await sleep_for(kRestartPollInterval, cancellation));
  co_return fail("the handler is not running");
}

void Callbacks::write_metrics(MetricsWriter& out) const {
  if (!supervisor_.is_on()) return;
  auto sample = [&](std::string_view event, std::string_view result, const Counter& counter) {
    out.sample({{"event", event}, {"result", result}}, counter);
  };
  out.counter("warmroute_callbacks_total", "Callbacks, by event and by how they ended.");
  sample("pre_request", "passed", passed_);
  sample("pre_request", "answered", answered_);
  sample("pre_request", "failed", pre_failed_);
  sample("post_request", "delivered", delivered_);
  sample("post_request", "failed", post_failed_);
  sample("post_request", "dropped", dropped_);
  out.counter("warmroute_callback_restarts_total", "Times that the Python handler died or hung.")
      .sample({}, supervisor_.restarts());
}

}  // namespace warmroute
