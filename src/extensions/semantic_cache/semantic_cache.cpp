#include "extensions/semantic_cache/semantic_cache.h"

#include <algorithm>
#include <map>

#include "extensions/semantic_cache/answer.h"
#include "extensions/semantic_cache/answer_store.h"
#include "extensions/semantic_cache/embedder.h"
#include "extensions/semantic_cache/question.h"
#include "extensions/semantic_cache/reply_recorder.h"
#include "lib/async/task_group.h"
#include "lib/base/text.h"
#include "proxy/secret_headers.h"

namespace warmroute {
namespace semantic {
namespace {

constexpr size_t kMaxBytesToHashOnLoop = 32 << 10;

// A batch's lines are meant to differ in a word, and a pinned call is a question about one engine.
bool is_for_cache(const Call& call) {
  return call.api->api == Api::chat && !call.background && call.pinned_engine.empty();
}

Digest asker_of(const Call& call) {
  Hasher asker;
  asker.add(call.model).add(call.head.query);
  if (call.target != nullptr) asker.add(call.target->name);
  if (call.key) asker.add(call.key->name);
  std::multimap<std::string, std::string_view> secrets;
  for (const http::Header& header : call.head.headers) {
    if (!is_secret_header(header.name)) continue;
    std::string name(header.name);
    std::ranges::transform(name, name.begin(), to_lower);
    // A key's name stands for the key, so that its answers outlive a rotation.
    if (!call.key || std::ranges::count(kCredentialHeaders, name) == 0)
      secrets.emplace(std::move(name), header.value);
  }
  for (const auto& [name, value] : secrets) asker.add(name).add(value);
  return asker.finish();
}

Task<Outcome> serve_hit(const Call& call, http::ReplyWriter& out, const CacheOptions& options,
                        const Hit& hit) {
  const std::string& answer = hit.entry->answer;
  http::Response response;
  if (options.streaming) {
    response.body = as_stream(answer, call.model, hit.similarity, options.streams_usage);
    response.content_type = "text/event-stream; charset=utf-8";
  } else {
    response.body = as_completion(answer, call.model, hit.similarity);
  }
  return respond(call, out, std::move(response));
}

class SemanticCache : public Extension, public Filter {
 public:
  SemanticCache(const SemanticCacheSettings& settings, const ExtensionHost& host)
      : settings_(settings), host_(host), store_(settings.limits), embedder_(settings, host) {}

  void attach(Routes& /*routes*/, Proxy& proxy) override {
    proxy_ = &proxy;
    proxy.add_filter(*this);
  }

  Task<Result<>> prepare(Cancellation& /*stop*/) override {
    const Result<> loaded = co_await store_.load(settings_.folder);
    co_return loaded.map_error([](const auto& cause) { return "--semantic-cache-dir: " + cause; });
  }

  Task<> run(Cancellation& stop) override {
    TaskGroup both;
    both.spawn(store_.run(stop));
    both.spawn(embedder_.run(stop));
    co_await both.join();
  }

  Task<Outcome> handle(const Call& call, Request request, http::ReplyWriter& out,
                       const Rest& rest) override {
    return is_for_cache(call) ? handle_chat(call, std::move(request), out, rest)
                              : rest(call, std::move(request), out);
  }

  std::optional<std::string> warning() const override {
    std::optional<std::string> warning = embedder_.warning();
    return warning ? warning : store_.warning();
  }

  void write_metrics(MetricsWriter& out) const override {
    const auto write_gauge = [&](std::string_view name, std::string_view help, double value) {
      out.gauge(name, help).sample({{"server", "router"}}, value);
    };
    const AnswerIndex& index = store_.figures();
    const double hits = hits_.value(), misses = misses_.value();
    write_gauge("vllm:semantic_cache_hits", "Chats answered from the cache.", hits);
    write_gauge("vllm:semantic_cache_misses", "Chats looked up in vain.", misses);
    write_gauge("vllm:semantic_cache_hit_ratio", "Hits over lookups.",
                hits > 0 ? hits / (hits + misses) : 0);
    write_gauge("vllm:semantic_cache_size", "Answers held.", index.size());
    write_gauge("vllm:semantic_cache_latency", "Seconds that the last lookup took.", latency_s_);
    out.gauge("warmroute_semantic_cache_bytes", "Memory that the answers and their vectors take.")
        .sample({}, index.bytes());
    out.counter("warmroute_semantic_cache_evictions_total", "Answers dropped to make room.")
        .sample({}, index.evictions());
    embedder_.write_metrics(out);
  }

 private:
  Task<Outcome> handle_chat(const Call& call, Request request, http::ReplyWriter& out,
                            const Rest& rest) {
    const auto options = CacheOptions::read(request);
    if (!options) co_return co_await refuse(call, out, options.error());
    if (options->skips_cache) co_return co_await rest(call, std::move(request), out);

    const TimePoint start = Clock::now(), deadline = start + settings_.timeout;
    const std::optional<Question> question = co_await read_question(call, request, deadline);
    Embedding embedding;
    std::optional<Hit> hit;
    if (question) {
      const double threshold = options->threshold.value_or(settings_.threshold);
      hit = co_await look_up(call, *question, threshold, deadline, embedding);
    }
    latency_s_ = to_seconds(Clock::now() - start);
    (hit ? hits_ : misses_).add();
    if (hit) co_return co_await serve_hit(call, out, *options, *hit);
    if (!question) co_return co_await rest(call, std::move(request), out);

    ReplyRecorder recorder(out);
    Outcome outcome = co_await rest(call, std::move(request), recorder);
    // A fallback's answer must not be given out as the first target's.
    if (!outcome.succeeded() || outcome.target != call.target) co_return outcome;
    if (std::optional<Recording> recording = recorder.take()) {
      store_.add({question->id, question->scope, std::move(embedding)},
                 [reply = std::move(*recording)] { return reply.answer(); });
    }
    co_return outcome;
  }

  Task<std::optional<Question>> read_question(const Call& call, const Request& request,
                                              TimePoint deadline) {
    auto read = [request, asker = asker_of(call), most = settings_.max_text_bytes] {
      return Question::read(*request.json(), asker, most);
    };
    if (request.body().size() <= kMaxBytesToHashOnLoop) co_return read();
    co_return co_await host_.workers.run(std::move(read), deadline);
  }

  // After a miss, `embedding` is the question's, if it has one.
  Task<std::optional<Hit>> look_up(const Call& call, const Question& question, double threshold,
                                   TimePoint deadline, Embedding& embedding) {
    std::optional<Hit> hit;
    if (threshold <= 1) hit = co_await store_.find_identical(question.id, deadline);
    if (hit || question.text.empty()) co_return hit;
    embedding = co_await embedder_.embed(*proxy_, call, question.text, deadline);
    if (embedding.empty()) co_return std::nullopt;
    co_return co_await store_.find_nearest(question.scope, embedding, threshold, deadline);
  }

  const SemanticCacheSettings settings_;
  const ExtensionHost& host_;
  Proxy* proxy_ = nullptr;
  AnswerStore store_;
  Embedder embedder_;
  Counter hits_, misses_;
  std::atomic<double> latency_s_ = 0;
};

}  // namespace
}  // namespace semantic

Result<std::unique_ptr<Extension>> open_semantic_cache(const SemanticCacheSettings& settings,
                                                       const ExtensionHost& host) {
  return std::make_unique<semantic::SemanticCache>(settings, host);
}

}  // namespace warmroute
