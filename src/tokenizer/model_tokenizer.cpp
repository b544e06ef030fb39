#include "tokenizer/model_tokenizer.h"

#include <algorithm>
#include <array>

#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

// A body this short takes less time to tokenize than to hand to a worker and back.
constexpr size_t kMaxInlineBytes = 2 << 10;
// The same holds for a chat's next turn, if about that little of it is new.
constexpr size_t kMaxInlineTurnBytes = 128 << 10;
constexpr size_t kMaxInlineMessages = 256;
constexpr size_t kMaxInlineNewBytes = 3 * kMaxInlineBytes;
// Only a pathological chat template takes this long on so little.
constexpr Duration kMaxInlineTime = std::chrono::milliseconds(20);
constexpr int kQuickJobsAfterStall = 32;
// For each byte of a prompt: its text, its ids, and a question to the engine with its reply.
constexpr size_t kWorkingBytesPerByte = 4;
// About four million tokens: more than any context, and a bound on a worker's time and memory.
constexpr size_t kMaxPromptBytes = 16 << 20;
constexpr size_t kLeastBytesCutEarly = 1 << 20;
constexpr std::array kSecondsBounds = {0.0001, 0.00025, 0.0005, 0.001, 0.0025,
                                       0.01,   0.05,    0.25,   1.0};

// What a worker made of a request: ids, or a question for the engine.
struct LocalResult {
  MemoryBudget::Charge memory;
  bool lacks_memory = false;
  bool needs_worker = false;
  Duration taken{};
  std::optional<Prompt> prompt;
  std::optional<Encoded> encoded;
  std::optional<EngineQuestion> question;
};

LocalResult tokenize_locally(const Request& request, const LocalTokenizer* tokenizer,
                             const std::string& model, bool may_ask, bool folds_system,
                             MemoryBudget& budget, bool only_if_known = false) {
  LocalResult result{.memory = MemoryBudget::Charge(&budget),
                     .prompt = Prompt::read(request.route().api, *request.json(), folds_system)};
  if (!result.prompt) return result;
  Prompt& prompt = *result.prompt;
  result.needs_worker =
      only_if_known && (!prompt.is_chat() || prompt.messages.size() > kMaxInlineMessages);
  if (result.needs_worker) return result;
  // Media are not tokenized, and so need no memory.
  if (prompt.size_in_bytes() > kLeastBytesCutEarly) prompt.cut_at_media();
  if (prompt.size_in_bytes() > kMaxPromptBytes) return result;
  result.lacks_memory = !result.memory.resize(kWorkingBytesPerByte * prompt.size_in_bytes());
  if (result.lacks_memory) return result;

  if (!prompt.ids.empty()) {
    result.encoded = Encoded{std::move(prompt.ids)};
  } else if (tokenizer != nullptr) {
    auto encoded =
        tokenizer->encode(prompt, {&result.memory, only_if_known ? kMaxInlineNewBytes : SIZE_MAX});
    if (encoded) result.encoded = std::move(*encoded);
    result.lacks_memory = !encoded && encoded.error() == kNoMemoryToTokenize;
  }
  result.needs_worker = only_if_known && !result.encoded;
  if (!result.encoded && !result.lacks_memory && !result.needs_worker && may_ask)
    result.question = EngineQuestion::about(request, prompt, model);
  return result;
}

}  // namespace

TokenizeCounters::TokenizeCounters() : seconds(kSecondsBounds) {}

ModelTokenizer::ModelTokenizer(std::string name, std::shared_ptr<TokenizerSlot> slot,
                               std::string engine_key, size_t check_every)
    : name_(std::move(name)),
      slot_(std::move(slot)),
      engine_(name_, std::move(engine_key)),
      trust_(check_every) {}

Task<ModelTokenizer::Answer> ModelTokenizer::encode(Request request, TokenizeCall call,
                                                    bool may_check) {
  const TimePoint start = Clock::now();
  const bool is_trusted = trust_.is_trusted();
  std::shared_ptr<const LocalTokenizer> tokenizer;
  if (is_trusted) tokenizer = co_await slot_->tokenizer(call.deadline, call.cancellation);
  if (slot_->is_needless()) co_return Answer();
  if (tokenizer && !has_read_tokenizer_) {
    is_harmony_ = tokenizer->is_harmony();
    folds_system_ = tokenizer->folds_system();
    has_read_tokenizer_ = true;
  }
  const bool may_ask = engine_.may_ask(*call.candidates);
  if (is_harmony_ && may_ask && request.route().api != Api::completions &&
      has_render_routes(*call.candidates) &&
      engine_.may_render(std::string(request.route().path) + "/render")) {
    tokenizer.reset();
  }
  if (!has_read_tokenizer_ && !has_asked_of_folding_ && may_ask &&
      request.route().api == Api::messages)
    co_await learn_folding(call);
  // Only a completion's prompt is likely to be token ids already, which need no tokenizer.
  if (!tokenizer && !may_ask && request.route().api != Api::completions) {
    counters_.failed.add();
    co_return Answer();
  }

  const bool is_short = request.body().size() <= kMaxInlineBytes;
  auto job = [request, tokenizer, model = name_, may_ask, folds = folds_system_.load(),
              &memory = call.memory](bool only_if_known = false) {
    const TimePoint began = Clock::now();
    LocalResult result =
        tokenize_locally(request, tokenizer.get(), model, may_ask, folds, memory, only_if_known);
    result.taken = Clock::now() - began;
    return result;
  };
  std::optional<LocalResult> local;
  const bool may_be_turn = tokenizer && request.route().api != Api::completions &&
                           request.body().size() <= kMaxInlineTurnBytes;
  if ((is_short || may_be_turn) && quick_jobs_owed_ <= 0) local = job(/*only_if_known=*/!is_short);
  if (!local || local->needs_worker) {
    local.reset();
    local = co_await call.workers.run(std::move(job), call.deadline, &call.cancellation);
  }
  if (local && !local->prompt) co_return Answer();
  if (local && (is_short || may_be_turn)) count_short_job(local->taken);

  std::optional<Tokens> ids;
  bool is_checkable = false;
  bool is_rendered = false;
  if (local && local->encoded) {
    counters_.local.add();
    counters_.new_bytes.add(local->encoded->new_bytes);
    ids = std::move(local->encoded->ids);
    is_checkable = true;
  } else if (local && local->question) {
    if (auto reply = co_await engine_.ask(std::move(*local->question), call)) {
      counters_.from_engine.add();
      ids = std::move(reply->ids);
      is_rendered = reply->is_rendered;
      is_checkable = !is_trusted;
    }
  }
  Answer answer;
  if (ids) {
    const Prompt& prompt = *local->prompt;
    const bool is_partial =
        prompt.is_partial || (!is_rendered && is_approximate(prompt, *ids, call));
    const bool is_whole =
        !prompt.truncate(*ids) && !is_partial && !request.field("truncate_prompt_tokens").integer();
    answer.tokens = {std::make_shared<const Tokens>(std::move(*ids)), is_partial};
    if (may_check && is_checkable && is_whole && (prompt.is_chat() || prompt.text) &&
        trust_.is_due_for_check(prompt.is_chat())) {
      answer.check = {answer.tokens.ids, !local->encoded};
    }
  } else if (local && local->lacks_memory) {
    counters_.no_memory.add();
  } else if (!call.cancellation.cancelled()) {
    (Clock::now() >= call.deadline ? counters_.timed_out : counters_.failed).add();
  }
  counters_.seconds.observe(to_seconds(Clock::now() - start));
  co_return answer;
}

Task<> ModelTokenizer::learn_folding(TokenizeCall call) {
  const Prompt probe = *Prompt::read(Api::chat, *JsonView::parse(kLateSystemChat));
  const auto refuses = co_await engine_.refuses(EngineQuestion::about(probe, name_), call);
  if (refuses && !has_read_tokenizer_) folds_system_ = *refuses;
  has_asked_of_folding_ = refuses.has_value();
}

bool ModelTokenizer::is_approximate(const Prompt& prompt, const Tokens& ids,
                                    const TokenizeCall& call) {
  if (!prompt.is_chat() || ids.empty()) return false;
  if (ids.front() == kHarmonyStartToken) is_harmony_ = true;
  if (!is_harmony_ || !has_render_routes(*call.candidates)) return false;
  if (!engine_.may_render("/v1/chat/completions/render") &&
      !has_warned_of_harmony_.exchange(true)) {
    log::warning(
        "vLLM does not render the chats of {} by its template, so their token ids are only "
        "approximate, and auto matches them by text. For exact ids, start the engines with "
        "--enable-scale-out",
        name_);
  }
  return true;
}

// A stall may be the template's fault or the host's, as when the CPU is throttled.
void ModelTokenizer::count_short_job(Duration taken) {
  if (taken > kMaxInlineTime) {
    quick_jobs_owed_ = kQuickJobsAfterStall;
  } else if (quick_jobs_owed_ > 0) {
    --quick_jobs_owed_;
  }
}

Task<> ModelTokenizer::check(Request request, Known known, TokenizeCall call) {
  std::shared_ptr<const LocalTokenizer> tokenizer;
  if (known.is_from_engine) tokenizer = co_await slot_->tokenizer(call.deadline, call.cancellation);
  auto job = [request, tokenizer, model = name_, may_ask = !known.is_from_engine,
              folds = folds_system_.load(), &memory = call.memory] {
    return tokenize_locally(request, tokenizer.get(), model, may_ask, folds, memory);
  };
  auto local = co_await call.workers.run(std::move(job), call.deadline, &call.cancellation);
  std::optional<EngineAnswer> other;
  if (local && local->encoded) other = {std::move(local->encoded->ids)};
  if (local && local->question) other = co_await engine_.ask(std::move(*local->question), call);

  const bool matches = other && other->ids == *known.ids;
  if (!other) co_return counters_.inconclusive_checks.add();
  const bool has_changed = trust_.count(local->prompt->is_chat(), matches);
  if (has_changed && matches) {
    log::info("The router's token ids for {} agree with the engine's again", name_);
  } else if (has_changed) {
    log::warning(
        "The router's {} token ids for a request to {} differ from the engine's {}, from position "
        "{}. Its engines will tokenize from now on; check --tokenizer and --chat-template",
        known.ids->size(), name_, other->ids.size(),
        std::ranges::mismatch(*known.ids, other->ids).in1 - known.ids->begin());
  }
  (matches ? counters_.matches : counters_.mismatches).add();
}

TokenizerStatus ModelTokenizer::status() const {
  TokenizerStatus status = slot_->status();
  status.model = name_;
  if (!trust_.is_trusted()) {
    status.source = "engine";
    status.detail = "the ids from " + status.detail + " differ from the engine's";
  }
  return status;
}

}  // namespace warmroute
