#include "extensions/tracing/sentry/sender.h"

#include <fmt/core.h>

namespace warmroute::sentry {
namespace {

constexpr size_t kQueuedErrors = 128;
constexpr size_t kQueuedTransactions = 1024;
constexpr size_t kErrorsAtOnce = 1;
constexpr size_t kTransactionsAtOnce = 16;
constexpr size_t kMaxReplyBytes = 64 << 10;

}  // namespace

Sender::Sender(Dsn dsn)
    : dsn_(std::move(dsn)),
      outage_("Sentry at " + dsn_.origin),
      errors_{Category::error, {kQueuedErrors, kErrorsAtOnce}},
      transactions_{Category::transaction, {kQueuedTransactions, kTransactionsAtOnce}} {}

void Sender::add(Category category, const std::function<std::string()>& make_envelope) {
  Lane& lane = category == Category::error ? errors_ : transactions_;
  if (limits_.is_limited(category, Clock::now())) {
    lane.rate_limited.add();
  } else if (!lane.outbox.has_room_for(1) || !lane.outbox.push({make_envelope()})) {
    lane.overflowed.add();
  }
}

Task<> Sender::run(Cancellation& stop) {
  TaskGroup senders;
  senders.spawn(send_all(errors_, stop, senders.cancellation()));
  senders.spawn(send_all(transactions_, stop, senders.cancellation()));
  co_await spans::flush_when_stopped(senders, stop);
}

Task<> Sender::send_all(Lane& lane, Cancellation& stop, Cancellation& give_up) {
  constexpr Duration kPauseAfterFailure = std::chrono::seconds(1);
  while (!give_up.cancelled()) {
    std::vector<spans::Parcel> batch = co_await lane.outbox.next_batch(Duration::zero(), stop);
    if (batch.empty()) co_return;
    const uint64_t undelivered = lane.undelivered.value();
    TaskGroup posts;
    for (spans::Parcel& parcel : batch) posts.spawn(post(lane, std::move(parcel.bytes), give_up));
    co_await posts.join();
    if (lane.undelivered.value() > undelivered) co_await sleep_for(kPauseAfterFailure, &stop);
  }
}

Task<> Sender::post(Lane& lane, std::string envelope, Cancellation& give_up) {
  if (limits_.is_limited(lane.category, Clock::now())) co_return lane.rate_limited.add();
  curl::Request request{.method = curl::Method::post,
                        .url = dsn_.envelope_url,
                        .body = std::move(envelope),
                        .max_reply_bytes = kMaxReplyBytes};
  request.headers.add("Content-Type", "application/x-sentry-envelope")
      .add("X-Sentry-Auth", dsn_.authorization);
  const auto reply = co_await client_.fetch(std::move(request), give_up);
  if (!reply) {
    outage_.failed(give_up.cancelled() ? "it did not answer before the router stopped"
                                       : reply.error());
    co_return lane.undelivered.add();
  }
  http::ResponseHead head;
  head.headers = reply->hops.back().list();
  const int status = head.status = reply->status;
  limits_.learn_from(head, Clock::now());
  if (status / 100 == 2) {
    outage_.succeeded();
    co_return lane.sent.add();
  }
  outage_.failed(fmt::format("it answered with status {}", status));
  (status == 429 ? lane.rate_limited : lane.undelivered).add();
}

void Sender::write_metrics(MetricsWriter& out) const {
  out.counter("warmroute_sentry_events_sent_total", "Events that Sentry accepted.");
  for (const Lane* lane : {&errors_, &transactions_}) {
    out.sample({{"category", name_of(lane->category)}}, lane->sent);
  }
  out.counter("warmroute_sentry_events_dropped_total", "Events that did not reach Sentry.");
  for (const Lane* lane : {&errors_, &transactions_}) {
    const Label category{"category", name_of(lane->category)};
    out.sample({category, {"reason", "queue_full"}}, lane->overflowed);
    out.sample({category, {"reason", "rate_limited"}}, lane->rate_limited);
    out.sample({category, {"reason", "undelivered"}}, lane->undelivered);
  }
  out.sample({{"category", name_of(Category::error)}, {"reason", "repeated"}}, repeated_);
}

}  // namespace warmroute::sentry
