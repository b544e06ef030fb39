#include "extensions/access/background_responses.h"

#include "lib/base/backoff.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/json/json_view.h"

namespace warmroute {
namespace {

constexpr size_t kMaxFollowedResponses = 10'000;
constexpr int kMaxUnansweredQuestions = 5;
constexpr Duration kLongestBackgroundResponse = std::chrono::hours(2);
// What a response that cannot be followed is taken to run for.
constexpr Duration kUsualBackgroundResponse = std::chrono::minutes(1);

}  // namespace

void BackgroundResponses::follow(const Engine& engine, std::string_view response_id, OnEnd on_end) {
  std::string url = engine.url.substr(0, engine.url.find_last_not_of('/') + 1) + "/v1/responses/" +
                    percent_encode(response_id);
  control_loop_->post([this, url = std::move(url), on_end = std::move(on_end)] {
    if (has_stopped_ || tasks_.size() >= kMaxFollowedResponses)
      return on_end({}, kUsualBackgroundResponse);
    tasks_.spawn(ask_until_ended(url, on_end));
  });
}

Task<> BackgroundResponses::stop() {
  has_stopped_ = true;
  return tasks_.stop();
}

Task<> BackgroundResponses::ask_until_ended(std::string url, OnEnd on_end) {
  const TimePoint started_at = Clock::now();
  Backoff pause(std::chrono::milliseconds(200), std::chrono::seconds(5));
  ReplyFields fields;
  for (int unanswered = 0; unanswered < kMaxUnansweredQuestions &&
                           Clock::now() < started_at + kLongestBackgroundResponse &&
                           co_await sleep_for(pause.next(), &tasks_.cancellation());) {
    http::Fetch question{.url = url, .cancellation = &tasks_.cancellation()};
    question.headers.add_bearer(engine_key_);
    const auto reply = co_await client_.fetch(std::move(question));
    unanswered = reply && reply->head.status == 200 ? 0 : unanswered + 1;
    if (unanswered > 0) continue;
    const JsonValue status = JsonValue(trim(reply->body))["status"];
    if (status.equals("queued") || status.equals("in_progress")) continue;
    fields.feed(reply->body);
    break;
  }
  on_end(fields.usage(), Clock::now() - started_at);
}

}  // namespace warmroute
