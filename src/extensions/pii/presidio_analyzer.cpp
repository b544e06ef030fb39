#include "extensions/pii/presidio_analyzer.h"

#include "extensions/pii/request_text.h"
#include "lib/base/health_warning.h"
#include "lib/base/url.h"
#include "lib/json/json_builder.h"
#include "lib/json/json_skip.h"
#include "lib/telemetry/log.h"

namespace warmroute::pii {
namespace {

constexpr auto kProbeInterval = std::chrono::seconds(5);
constexpr auto kStartUpTimeout = std::chrono::seconds(2);
// Room for a finding in every ten bytes of a window.
constexpr size_t kMaxReplyBytes = 4 << 20;

// Missing unless the text is one whole array.
JsonValue as_array(std::string_view text) {
  text = skip_json_space(text);
  const JsonValue value(take_json_value(text));
  return value.is_array() && skip_json_space(text).empty() ? value : JsonValue();
}

Failure failure_for(http::Fault fault) {
  if (fault == http::Fault::exhausted) return Failure::overloaded;
  if (fault == http::Fault::timed_out) return Failure::timed_out;
  const bool replied = fault == http::Fault::malformed || fault == http::Fault::too_large;
  return replied ? Failure::bad_reply : Failure::unreachable;
}

// Presidio's errors may quote the text, so no part of a reply is ever logged or passed on.
class PresidioAnalyzer : public Analyzer {
 public:
  PresidioAnalyzer(PiiSettings settings, std::span<const Type> types, http::Client& control_client,
                   WorkerPool& workers)
      : settings_(std::move(settings)),
        types_(types.begin(), types.end()),
        control_client_(control_client),
        workers_(workers) {
    while (settings_.presidio_url.ends_with('/')) settings_.presidio_url.pop_back();
    JsonArrayBuilder entities;
    for (Type type : types_) entities.push(names_of(type).presidio);
    options_.set("language", settings_.language).set("score_threshold", settings_.score_threshold);
    options_.set("entities", entities);
  }

  // Stops at the first window with a finding, because each can take Presidio seconds.
  Task<Result<Findings, Failure>> analyze(const Call& call, const Request& request) override {
    RequestText text(request);
    auto next_question = [&] {
      const std::string_view window = text.next();
      return window.empty() ? std::string()
                            : JsonObjectBuilder(options_).set("text", window).take();
    };
    for (;;) {
      std::optional<std::string> question = co_await run_step(request, workers_, next_question);
      if (!question) co_return fail(Failure::overloaded);
      if (question->empty()) co_return Findings();
      auto findings = co_await ask(call, request, std::move(*question));
      if (!findings || !findings->types().empty()) co_return findings;
    }
  }

  // Presidio may start after the router, but one that cannot find a type is a mistake.
  Task<Result<>> prepare(Cancellation& stop) override {
    auto lacking = co_await probe(kStartUpTimeout, stop);
    if (lacking && !lacking->empty()) co_return fail(std::move(*lacking));
    report(lacking ? *lacking : lacking.error());
    co_return Result<>();
  }

  Task<> run(Cancellation& stop) override {
    while (co_await sleep_for(kProbeInterval, &stop)) {
      const auto lacking = co_await probe(settings_.timeout, stop);
      if (!stop.cancelled()) report(lacking ? *lacking : lacking.error());
    }
  }

  std::optional<std::string> warning() const override { return warning_.get(); }

 private:
  Task<Result<Findings, Failure>> ask(const Call& call, const Request& request,
                                      std::string question) {
    http::Fetch fetch{.method = "POST",
                      .url = settings_.presidio_url + "/analyze",
                      .body = std::move(question),
                      .timeout = settings_.timeout,
                      .max_reply_bytes = kMaxReplyBytes,
                      .cancellation = &call.cancellation};
    fetch.headers.add("Content-Type", "application/json");
    const auto reply = co_await call.loop.client().fetch(std::move(fetch));
    if (!reply) co_return fail(failure_for(reply.error().fault));
    if (reply->head.status != 200) co_return fail(Failure::bad_status);
    auto findings =
        co_await run_step(request, workers_, [&] { return read_findings(reply->body); });
    if (!findings) co_return fail(Failure::overloaded);
    co_return *findings;
  }

  Result<Findings, Failure> read_findings(std::string_view reply) const {
    const JsonValue results = as_array(reply);
    if (!results) return fail(Failure::bad_reply);
    Findings findings;
    for (JsonValue result : results.elements()) {
      const JsonValue entity = result["entity_type"];
      const std::optional<double> score = result["score"].number();
      if (!entity.is_string() || !score) return fail(Failure::bad_reply);
      for (Type type : types_) {
        if (*score >= settings_.score_threshold && entity.equals(names_of(type).presidio)) {
          findings.add(type, *score);
        }
      }
    }
    return findings;
  }

  // Names a wanted type that Presidio has no recognizer for, since it would skip that silently.
  // Empty if it has them all, and an error if it lists none.
  Task<Result<std::string>> probe(Duration timeout, Cancellation& stop) {
    const std::string subject = "The Presidio analyzer at " + settings_.presidio_url;
    http::Fetch fetch{.url = settings_.presidio_url +
                             "/supportedentities?language=" + percent_encode(settings_.language),
                      .timeout = timeout,
                      .max_reply_bytes = kMaxReplyBytes,
                      .cancellation = &stop};
    const auto reply = co_await control_client_.fetch(std::move(fetch));
    if (!reply) co_return fail(subject + " does not answer: " + reply.error().cause);
    const JsonValue entities = as_array(reply->body);
    if (reply->head.status != 200 || !entities) {
      co_return fail(fmt::format("{} lists no entities for the language '{}' (status {})", subject,
                                 settings_.language, reply->head.status));
    }
    for (Type type : types_) {
      const auto& [own, presidio] = names_of(type);
      bool is_listed = false;
      for (JsonValue entity : entities.elements()) is_listed |= entity.equals(presidio);
      if (!is_listed) {
        co_return fmt::format("{} has no recognizer for {}, which '{}' in --pii-types needs",
                              subject, presidio, own);
      }
    }
    co_return std::string();
  }

  void report(const std::string& warning) {
    if (warning.empty()) {
      if (warning_.clear()) log::info("The Presidio analyzer is ready");
    } else if (warning_.set(warning)) {
      log::warning("{}", warning);
    }
  }

  PiiSettings settings_;
  const std::vector<Type> types_;
  http::Client& control_client_;
  WorkerPool& workers_;
  JsonObjectBuilder options_;  // the members that every question has
  HealthWarning warning_;
};

}  // namespace

Result<std::unique_ptr<Analyzer>> open_presidio_analyzer(const PiiSettings& settings,
                                                         std::span<const Type> types,
                                                         http::Client& control_client,
                                                         WorkerPool& workers) {
  if (settings.presidio_url.empty())
    return fail("--pii-analyzer presidio needs --pii-presidio-url");
  const auto url = Url::parse(settings.presidio_url);
  if (!url) return fail("--pii-presidio-url: " + url.error());
  if (url->target.find('?') != std::string::npos) {
    return fail("--pii-presidio-url: it must not have a query");
  }
  return std::make_unique<PresidioAnalyzer>(settings, types, control_client, workers);
}

}  // namespace warmroute::pii
