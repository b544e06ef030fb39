#include "simulation/server/generate.h"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/http/exchange.h"

namespace warmroute::sim {
namespace {

constexpr Duration kWakeCheckPeriod = std::chrono::milliseconds(20);
constexpr size_t kMaxBatchTokens = 32 << 20;
constexpr size_t kMaxUnsentBytes = 64 << 10;

Handled<Rank*> choose_rank(Call& call) {
  std::deque<Rank>& ranks = call.engine.ranks;
  const auto asked = parse_integer(call.head.find("x-data-parallel-rank").value_or(""));
  if (!asked) return &*std::ranges::min_element(ranks, {}, &Rank::load);
  if (*asked >= 0 && *asked < std::ssize(ranks)) return &ranks[*asked];
  return bad_request(
      fmt::format("data_parallel_rank {} is out of range [0, {}).", *asked, ranks.size()));
}

Handled<> check_lengths(const std::vector<Tokens>& prompts, int64_t output, int64_t longest) {
  if (output < 1) return bad_request("The limit on output tokens must be an integer, at least 1.");
  for (const Tokens& prompt : prompts) {
    if (prompt.empty()) return bad_request("The prompt cannot be empty.");
    if (output > longest - std::ssize(prompt)) {
      return bad_request(fmt::format(
          "This model's maximum context length is {} tokens. The request has {} input tokens and "
          "asks for {} output tokens.",
          longest, prompt.size(), output));
    }
  }
  return {};
}

// Uses up the call's fault. True if the reply goes on afterwards.
Task<bool> strike_batch(Call& call, Batch& batch, bool reply_started) {
  const Fault fault = *std::exchange(call.fault, std::nullopt);
  if (fault.kind != Fault::Kind::abort) {
    co_return co_await strike(fault, call.exchange, reply_started);
  }
  for (Generation& choice : batch.choices) choice.abort_after(fault.after_tokens);
  co_return true;
}

class Stream {
 public:
  Stream(Call& call, Batch& batch, ReplyFormat& format)
      : call_(call), batch_(batch), format_(format) {}

  Task<> send() {
    http::Headers headers;
    headers.add("content-type", "text/event-stream; charset=utf-8");
    call_.exchange.start_reply(200, headers, std::nullopt);
    format_.open_stream(pending_);
    for (size_t index = 0; index < batch_.choices.size(); ++index) {
      if (!co_await send_choice(index, batch_.choices[index])) co_return;
    }
    format_.close_stream(pending_);
    co_await call_.exchange.finish(pending_);
  }

 private:
  Task<bool> send_choice(size_t index, Generation& choice) {
    for (size_t sent = 0;; ++sent) {
      if (call_.fault && call_.fault->after_tokens == sent) {
        if (!co_await flush() || !co_await strike_batch(call_, batch_, true)) co_return false;
      }
      if (pending_.size() > kMaxUnsentBytes && !co_await flush()) co_return false;
      if (choice.produced().size() == sent && !co_await wait_for_next(choice)) co_return false;
      const std::span<const uint32_t> unsent = choice.produced().subspan(sent);
      const bool last = choice.ended() && unsent.size() <= 1;
      format_.add_delta({index, last ? unsent : unsent.first(1), sent == 0, last}, pending_);
      if (last) co_return true;
    }
  }

  // Sends what is pending, then comments until the choice has another token or has ended.
  Task<bool> wait_for_next(Generation& choice) {
    const size_t wanted = choice.produced().size() + 1;
    const Duration interval =
        format_.has_keep_alive() ? call_.engine.settings.sse_keep_alive_interval : Duration();
    while (co_await flush()) {
      const TimePoint deadline = deadline_after(Clock::now(), interval);
      if (!co_await choice.wait_for_tokens(wanted, call_.exchange.cancellation(), deadline)) break;
      if (choice.produced().size() >= wanted || choice.ended()) co_return true;
      pending_ = ": keep-alive\n\n";
    }
    co_return false;
  }

  Task<bool> flush() {
    const bool connected = co_await call_.engine.freeze.wait_for(Freeze::Extent::process,
                                                                 call_.exchange.cancellation()) &&
                           co_await call_.exchange.write(pending_);
    pending_.clear();
    co_return connected;
  }

  Call& call_;
  Batch& batch_;
  ReplyFormat& format_;
  std::string pending_;
};

Task<> send_whole(Call& call, Batch& batch, ReplyFormat& format) {
  Cancellation& hang_up = call.exchange.cancellation();
  if (call.fault) {
    if (!co_await batch.choices.front().wait_for_tokens(call.fault->after_tokens, hang_up) ||
        !co_await strike_batch(call, batch, false)) {
      co_return;
    }
  }
  if (co_await batch.finish(hang_up)) co_await call.exchange.respond(json_reply(format.whole()));
}

}  // namespace

Task<bool> Batch::finish(Cancellation& cancellation) {
  for (Generation& choice : choices) {
    if (!co_await choice.wait_for_tokens(SIZE_MAX, cancellation)) co_return false;
  }
  co_return true;
}

TokenCounts Batch::counts() const {
  TokenCounts counts;
  for (size_t index = 0; index < choices.size(); ++index) {
    counts.output += choices[index].produced().size();
    if (index % choices_per_prompt != 0) continue;
    counts.prompt += choices[index].job().prompt().size();
    counts.cached += choices[index].cached_tokens();
  }
  return counts;
}

Task<Handled<>> start_batch(Call& call, std::vector<Tokens> prompts, JsonValue limit,
                            Batch& batch) {
  batch.limited = !limit.is_missing_or_null();
  const int64_t output = batch.limited ? limit.integer().value_or(0) : kUnlimitedOutputTokens;
  if (auto fits = check_lengths(prompts, output, call.engine.settings.max_model_len); !fits) {
    co_return fits;
  }
  if (batch.choices_per_prompt == 0 || batch.choices_per_prompt > kMaxSequences / prompts.size()) {
    co_return bad_request(fmt::format("A request may have 1 to {} sequences.", kMaxSequences));
  }
  size_t tokens = 0;
  for (const Tokens& prompt : prompts) tokens += prompt.size() + output;
  if (tokens * batch.choices_per_prompt > kMaxBatchTokens) {
    co_return bad_request(fmt::format("A request may have {} tokens in all.", kMaxBatchTokens));
  }
  const Handled<Rank*> rank = choose_rank(call);
  if (!rank) co_return fail(rank.error());
  while (call.engine.asleep) {
    if (!co_await sleep_for(kWakeCheckPeriod, &call.exchange.cancellation())) {
      co_return fail(openai_error(503, "ServiceUnavailableError", "The engine is asleep."));
    }
  }

  const std::string salt = call.json["cache_salt"].string().value_or("");
  const int64_t priority = parse_integer(call.exchange.head().find("x-vllm-priority").value_or(""))
                               .value_or(call.json["priority"].integer().value_or(0));
  for (Tokens& prompt : prompts) {
    Job job(call.model, salt, std::move(prompt), output);
    job.is_prefilled = call.json["kv_transfer_params"]["do_remote_prefill"].boolean() == true;
    for (size_t copy = 1; copy < batch.choices_per_prompt; ++copy) {
      batch.choices.emplace_back(**rank, job, priority);
    }
    batch.choices.emplace_back(**rank, std::move(job), priority);
  }
  co_return Handled<>();
}

std::optional<std::string> transfer_params(const Call& call, const Batch& batch) {
  if (call.json["kv_transfer_params"]["do_remote_decode"].boolean() != true) return std::nullopt;
  const EngineSettings& settings = call.engine.settings;
  const size_t block_tokens = settings.profile.block_tokens;
  Tokens blocks((batch.counts().prompt + block_tokens - 1) / block_tokens);
  std::iota(blocks.begin(), blocks.end(), 1);
  return fmt::format(R"({{"do_remote_prefill":true,"do_remote_decode":false,"remote_block_ids":{},)"
                     R"("remote_engine_id":{},"remote_host":{},"remote_port":{},"tp_size":1}})",
                     json_array(blocks), json_string(join_host_port(settings.host, settings.port)),
                     json_string(settings.host), settings.port);
}

Task<> send_batch(Call& call, Batch& batch, ReplyFormat& format) {
  if (call.wants("stream")) {
    Stream stream(call, batch, format);
    co_await stream.send();
  } else {
    co_await send_whole(call, batch, format);
  }
  call.logged->cached_tokens = batch.counts().cached;
}

void append_named_event(std::string& out, std::string_view type, std::string_view members) {
  out += fmt::format("event: {0}\ndata: {{\"type\":\"{0}\"{1}}}\n\n", type, members);
}

}  // namespace warmroute::sim
