#include "tokenizer/engine_tokenizer.h"

#include <algorithm>

#include "lib/http/client.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

constexpr int kFailuresBeforeBackoff = 3;
constexpr Duration kRenderRetryInterval = std::chrono::minutes(10);
constexpr size_t kMaxReplyBytes = 64 << 20;

const Engine& least_busy(const Candidates& candidates) {
  return *std::ranges::min(candidates, {}, [](const Candidate& c) {
            return std::pair(!c.engine->health.is_available(), c.engine->in_flight());
          }).engine;
}

}  // namespace

struct EngineTokenizer::Reply {
  std::optional<Tokens> ids;
  int status = 0;  // 0 if none came
  std::string cause;

  // The request itself is at fault, and the engine will say so to the client too.
  bool is_refusal() const { return status == 400 || status == 413 || status == 422; }
};

Task<std::optional<EngineAnswer>> EngineTokenizer::ask(EngineQuestion question, TokenizeCall call) {
  if (call.candidates->empty() || Clock::now() >= call.deadline || !admit()) co_return std::nullopt;
  const Engine& engine = least_busy(*call.candidates);
  std::string base = engine.url.substr(0, engine.url.find_last_not_of('/') + 1);

  Reply reply;
  bool rendered = may_render(question.render_path);
  if (rendered) {
    reply = co_await post(base + question.render_path, std::move(question.render_body), call);
    rendered = reply.ids || reply.status == 0 || reply.is_refusal();
    if (!rendered) note_no_render(question.render_path);
  }
  if (!rendered) reply = co_await post(base + "/tokenize", std::move(question.tokenize_body), call);

  // llama.cpp does not know vLLM's members, and answers with an empty list.
  if (reply.ids && reply.ids->empty() && question.has_text) reply.ids.reset();
  if (reply.ids) {
    note_success();
    co_return EngineAnswer{std::move(*reply.ids), rendered || question.tokenize_is_exact};
  }
  if (!reply.is_refusal() && !call.cancellation.cancelled())
    note_failure(engine.url + ": " + reply.cause);
  co_return std::nullopt;
}

Task<EngineTokenizer::Reply> EngineTokenizer::post(std::string url, std::string body,
                                                   TokenizeCall call) {
  http::Fetch request{.method = "POST",
                      .url = std::move(url),
                      .body = std::move(body),
                      .timeout = std::max(call.deadline - Clock::now(), Duration(1)),
                      .max_reply_bytes = kMaxReplyBytes,
                      .cancellation = &call.cancellation};
  request.headers.add("Content-Type", "application/json").add_bearer(key_);
  auto fetched = co_await call.client.fetch(std::move(request));
  if (!fetched) co_return Reply{.cause = fetched.error().cause};
  int status = fetched->head.status;
  if (status != 200) co_return Reply{.status = status, .cause = fmt::format("status {}", status)};

  auto read = [text = std::move(fetched->body)] { return read_engine_ids(text); };
  auto ids = co_await call.workers.run(std::move(read), call.deadline, &call.cancellation);
  if (!ids) co_return Reply{.cause = "the reply came too late"};
  co_return Reply{std::move(*ids), status, "the reply has no token ids"};
}

bool EngineTokenizer::is_backing_off() const {
  std::lock_guard lock(mutex_);
  return Clock::now() < retry_at_;
}

// After a back-off only one request tries again. The next back-off starts now, in case it fails.
bool EngineTokenizer::admit() {
  std::lock_guard lock(mutex_);
  if (failures_in_a_row_ < kFailuresBeforeBackoff) return true;
  if (Clock::now() < retry_at_) return false;
  retry_at_ = Clock::now() + backoff_.next();
  return true;
}

bool EngineTokenizer::may_render(const std::string& path) const {
  std::lock_guard lock(mutex_);
  auto off = no_render_until_.find(path);
  return !path.empty() && (off == no_render_until_.end() || Clock::now() >= off->second);
}

void EngineTokenizer::note_no_render(const std::string& path) {
  std::lock_guard lock(mutex_);
  no_render_until_[path] = Clock::now() + kRenderRetryInterval;
}

void EngineTokenizer::note_success() {
  std::lock_guard lock(mutex_);
  if (failures_in_a_row_ >= kFailuresBeforeBackoff)
    log::info("The engines of {} tokenize again", model_);
  failures_in_a_row_ = 0;
  retry_at_ = {};
  backoff_.reset();
}

void EngineTokenizer::note_failure(const std::string& cause) {
  std::lock_guard lock(mutex_);
  if (failures_in_a_row_ == kFailuresBeforeBackoff) return;
  if (++failures_in_a_row_ < kFailuresBeforeBackoff) return;
  retry_at_ = Clock::now() + backoff_.next();
  log::warning(
      "The engines of {} do not tokenize ({}). Until they do, a request that needs them to is "
      "placed without tokens",
      model_, cause);
}

}  // namespace warmroute
