#include "tokenizer/model_tokenizer.h"

#include <algorithm>
#include <bit>

#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

constexpr size_t kFirstChecks = 8;
// A body this short takes less time to tokenize than to hand to a worker and back.
constexpr size_t kMaxInlineBytes = 2 << 10;
// Only a pathological chat template takes this long on such a short body.
constexpr Duration kMaxInlineTime = std::chrono::milliseconds(20);
// About four million tokens: more than any context, and a bound on a worker's time and memory.
constexpr size_t kMaxPromptBytes = 16 << 20;
constexpr std::array kSecondsBounds = {0.0001, 0.00025, 0.0005, 0.001, 0.0025,
                                       0.01,   0.05,    0.25,   1.0};

// What a worker made of a request: ids, or a question for the engine.
struct LocalResult {
  std::optional<Prompt> prompt;
  std::optional<Encoded> encoded;
  std::optional<EngineQuestion> question;
};

LocalResult tokenize_locally(const Request& request, const LocalTokenizer* tokenizer,
                             const std::string& model, bool may_ask) {
  LocalResult result{.prompt = Prompt::read(request.route().api, *request.json())};
  if (!result.prompt) return result;
  Prompt& prompt = *result.prompt;
  if (prompt.size_in_bytes() > kMaxPromptBytes) prompt.cut_at_media();
  if (prompt.size_in_bytes() > kMaxPromptBytes) return result;

  if (!prompt.ids.empty()) {
    result.encoded = Encoded{std::move(prompt.ids)};
  } else if (tokenizer != nullptr) {
    auto encoded = tokenizer->encode(prompt);
    if (encoded) result.encoded = std::move(*encoded);
  }
  if (!result.encoded && may_ask) result.question = EngineQuestion::about(request, prompt, model);
  return result;
}

}  // namespace

TokenizeCounters::TokenizeCounters() : seconds(kSecondsBounds) {}

ModelTokenizer::ModelTokenizer(std::string name, std::shared_ptr<TokenizerSlot> slot,
                               std::string engine_key, size_t check_every)
    : name_(std::move(name)),
      slot_(std::move(slot)),
      check_every_(check_every),
      engine_(name_, std::move(engine_key)) {}

Task<ModelTokenizer::Answer> ModelTokenizer::encode(Request request, TokenizeCall call,
                                                    bool may_check) {
  TimePoint start = Clock::now();
  std::shared_ptr<const LocalTokenizer> tokenizer;
  if (!distrusted_) tokenizer = co_await slot_->tokenizer(call.deadline, call.cancellation);
  bool may_ask = !engine_.is_backing_off();
  // Only a completion's prompt is likely to be token ids already, which need no tokenizer.
  if (!tokenizer && !may_ask && request.route().api != Api::completions) {
    counters_.failed.add();
    co_return Answer();
  }

  auto job = [request, tokenizer, model = name_, may_ask] {
    return tokenize_locally(request, tokenizer.get(), model, may_ask);
  };
  LocalResult local{.prompt = Prompt()};
  if (request.body().size() <= kMaxInlineBytes && quick_enough_for_a_loop_) {
    TimePoint too_late = Clock::now() + kMaxInlineTime;
    local = job();
    if (Clock::now() > too_late) quick_enough_for_a_loop_ = false;
  } else if (auto done =
                 co_await call.workers.run(std::move(job), call.deadline, &call.cancellation)) {
    local = std::move(*done);
  }
  if (!local.prompt) co_return Answer();

  Answer answer;
  std::optional<Tokens> ids;
  if (local.encoded) {
    counters_.local.add();
    counters_.new_bytes.add(local.encoded->new_bytes);
    ids = std::move(local.encoded->ids);
  } else if (local.question) {
    if (auto reply = co_await engine_.ask(std::move(*local.question), call)) {
      counters_.from_engine.add();
      ids = std::move(reply->ids);
    }
  }
  if (ids) {
    const Prompt& prompt = *local.prompt;
    bool whole = !prompt.truncate(*ids) && !prompt.is_partial &&
                 !request.field("truncate_prompt_tokens").integer();
    answer.due_for_check = may_check && local.encoded && whole &&
                           (prompt.is_chat() || prompt.text) && is_due_for_check(prompt.is_chat());
    answer.tokens = {std::make_shared<const Tokens>(std::move(*ids)), prompt.is_partial};
  } else if (!call.cancellation.cancelled()) {
    (Clock::now() >= call.deadline ? counters_.timed_out : counters_.failed).add();
  }
  counters_.seconds.observe(to_seconds(Clock::now() - start));
  co_return answer;
}

bool ModelTokenizer::is_due_for_check(bool is_chat) {
  size_t earlier = checkable_requests_[is_chat ? 1 : 0].fetch_add(1, std::memory_order_relaxed);
  // Until enough checks have passed, also check requests 2, 4, 8 and so on.
  bool unproven = passed_checks_[is_chat ? 1 : 0] < kFirstChecks && std::has_single_bit(earlier);
  return check_every_ > 0 && (earlier < kFirstChecks || unproven || earlier % check_every_ == 0);
}

Task<> ModelTokenizer::check(Request request, SharedTokens ours, TokenizeCall call) {
  auto job = [request, model = name_] { return tokenize_locally(request, nullptr, model, true); };
  auto local = co_await call.workers.run(std::move(job), call.deadline, &call.cancellation);
  std::optional<EngineAnswer> theirs;
  if (local && local->question) theirs = co_await engine_.ask(std::move(*local->question), call);

  if (theirs && theirs->ids == *ours) {
    ++passed_checks_[local->prompt->is_chat() ? 1 : 0];
    co_return counters_.matches.add();
  }
  if (!theirs || !theirs->exact) co_return counters_.inconclusive_checks.add();
  if (!distrusted_.exchange(true)) {
    log::warning(
        "The router's {} token ids for a request to {} differ from the engine's {}, from position "
        "{}. "
        "Its engines will tokenize from now on; check --tokenizer and --chat-template",
        ours->size(), name_, theirs->ids.size(),
        std::ranges::mismatch(*ours, theirs->ids).in1 - ours->begin());
  }
  counters_.mismatches.add();
}

TokenizerStatus ModelTokenizer::status() const {
  TokenizerStatus status = slot_->status();
  status.model = name_;
  if (distrusted_) {
    status.source = "engine";
    status.detail = "the ids from " + status.detail + " differ from the engine's";
  }
  return status;
}

}  // namespace warmroute
