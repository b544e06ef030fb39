#include "tokenizer/engine_tokenizer.h"

#include <algorithm>

#include "lib/http/client.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

constexpr int kFailuresBeforeBackoff = 3;
constexpr Duration kRenderRetryInterval = std::chrono::minutes(10);
constexpr size_t kMaxReplyBytes = 64 << 20;

// Kinds may differ in their ids, so the same kind is always asked.
const Engine& engine_to_ask(const Candidates& candidates) {
  return *std::ranges::min(candidates, {}, [](const Candidate& c) {
            return std::tuple(!c.engine->health.is_available(), c.kind, c.engine->in_flight());
          }).engine;
}

}  // namespace

struct EngineTokenizer::Reply {
  std::optional<Tokens> ids;
  int status = 0;  // 0 if none came
  std::string cause;
  bool is_rendered = false;

  // The request itself is at fault, and the engine will say so to the client too.
  bool is_refusal() const { return status == 400 || status == 413 || status == 422; }
};

bool has_render_routes(const Candidates& candidates) {
  return std::ranges::any_of(
      candidates, [](const Candidate& one) { return dialect_of(one.kind).has_render_routes(); });
}

Task<std::optional<EngineAnswer>> EngineTokenizer::ask(EngineQuestion question, TokenizeCall call) {
  Reply reply = co_await exchange(std::move(question), call);
  if (!reply.ids) co_return std::nullopt;
  co_return EngineAnswer{std::move(*reply.ids), reply.is_rendered};
}

Task<std::optional<bool>> EngineTokenizer::refuses(EngineQuestion question, TokenizeCall call) {
  const Reply reply = co_await exchange(std::move(question), call);
  co_return reply.ids || reply.is_refusal() ? std::optional(reply.is_refusal()) : std::nullopt;
}

Task<EngineTokenizer::Reply> EngineTokenizer::exchange(EngineQuestion question, TokenizeCall call) {
  if (call.candidates->empty() || Clock::now() >= call.deadline) co_return Reply();
  const Engine& engine = engine_to_ask(*call.candidates);
  const Dialect& dialect = dialect_of(engine);
  if (!dialect.can_tokenize() || !admit()) co_return Reply();

  Reply reply;
  if (dialect.has_render_routes() && may_render(question.render_path)) {
    reply = co_await post(engine, {question.render_path, std::move(question.render_body)}, call);
    reply.is_rendered = reply.ids || reply.status == 0 || reply.is_refusal();
    if (!reply.is_rendered) note_no_render(question.render_path);
  }
  if (!reply.is_rendered) {
    reply =
        co_await post(engine, dialect.first_tokenize_step(std::move(question.tokenize_body)), call);
  }

  // A server that does not know the body's members may answer with an empty list.
  if (reply.ids && reply.ids->empty() && question.has_text) reply.ids.reset();
  if (reply.ids) {
    note_success();
  } else if (!reply.is_refusal() && !call.cancellation.cancelled()) {
    note_failure(engine.url + ": " + reply.cause);
  }
  co_return reply;
}

Task<EngineTokenizer::Reply> EngineTokenizer::post(const Engine& engine, TokenizeStep step,
                                                   TokenizeCall call) {
  const std::string base = engine.url.substr(0, engine.url.find_last_not_of('/') + 1);
  http::Fetch request{.method = "POST",
                      .url = base + std::string(step.path),
                      .body = std::move(step.body),
                      .timeout = std::max(call.deadline - Clock::now(), Duration(1)),
                      .max_reply_bytes = kMaxReplyBytes,
                      .cancellation = &call.cancellation};
  request.headers.add("Content-Type", "application/json").add_bearer(key_);
  auto fetched = co_await call.client.fetch(std::move(request));
  if (!fetched) co_return Reply{.cause = fetched.error().cause};
  int status = fetched->head.status;
  if (status != 200) co_return Reply{.status = status, .cause = fmt::format("status {}", status)};

  if (auto next = dialect_of(engine).next_tokenize_step(step.path, fetched->body))
    co_return co_await post(engine, std::move(*next), call);

  auto read = [text = std::move(fetched->body)] { return read_engine_ids(text); };
  auto ids = co_await call.workers.run(std::move(read), call.deadline, &call.cancellation);
  if (!ids) co_return Reply{.cause = "the reply came too late"};
  co_return Reply{std::move(*ids), status, "the reply has no token ids"};
}

bool EngineTokenizer::may_ask(const Candidates& candidates) const {
  auto can_tokenize = [](const Candidate& one) { return dialect_of(one.kind).can_tokenize(); };
  if (std::ranges::none_of(candidates, can_tokenize)) return false;
  std::lock_guard lock(mutex_);
  return Clock::now() >= retry_at_;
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
