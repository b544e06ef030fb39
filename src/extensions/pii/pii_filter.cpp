#include "extensions/pii/pii_filter.h"

#include "extensions/pii/presidio_analyzer.h"
#include "extensions/pii/regex_analyzer.h"
#include "extensions/pii/tally.h"
#include "lib/json/json_builder.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace pii {
namespace {

ApiError unchecked(Failure failure) {
  ApiError error =
      openai_error(503, "service_unavailable",
                   fmt::format("The request could not be checked for PII ({}).", name_of(failure)));
  error.retry_after_s = 1;
  return error;
}

class PiiFilter : public Extension, public Filter {
 public:
  PiiFilter(std::unique_ptr<Analyzer> analyzer, std::span<const Type> types, bool allows_on_error)
      : analyzer_(std::move(analyzer)), tally_(types), allows_on_error_(allows_on_error) {}

  void attach(Routes& /*routes*/, Proxy& proxy) override { proxy.add_filter(*this); }
  Task<Result<>> prepare(Cancellation& stop) override { return analyzer_->prepare(stop); }
  Task<> run(Cancellation& stop) override { return analyzer_->run(stop); }
  std::optional<std::string> warning() const override { return analyzer_->warning(); }
  void write_metrics(MetricsWriter& out) const override { tally_.write(out); }

  Task<Outcome> handle(const Call& call, Request request, http::ReplyWriter& out,
                       const Rest& rest) override {
    std::optional<ApiError> refusal = co_await check(call, request);
    if (call.cancellation.cancelled()) co_return Outcome{.verdict = Verdict::client_fault};
    co_return co_await (refusal ? refuse(call, out, std::move(*refusal))
                                : rest(call, std::move(request), out));
  }

 private:
  Task<std::optional<ApiError>> check(const Call& call, const Request& request) {
    const TimePoint began = Clock::now();
    const auto findings = co_await analyzer_->analyze(call, request);
    if (call.cancellation.cancelled()) co_return std::nullopt;
    tally_.count(request.route(), findings, Clock::now() - began);
    if (!findings) {
      // Load on the router itself must not open a way around the check.
      const bool allows = allows_on_error_ && findings.error() != Failure::overloaded;
      log::warning("Request {} could not be checked for PII ({}), and is {}", call.id,
                   name_of(findings.error()), allows ? "sent on" : "refused");
      co_return allows ? std::nullopt : std::optional(unchecked(findings.error()));
    }
    const std::vector<Type> types = findings->types();
    if (types.empty()) co_return std::nullopt;
    JsonArrayBuilder list;
    for (Type type : types) list.push(names_of(type).own);
    const std::string names = list.take();
    log::info("Request {} is refused for PII of the types {}", call.id, names);
    JsonObjectBuilder error;
    error.set("message", "PII detected in request").add("types", names);
    co_return ApiError{400, JsonObjectBuilder().set("error", error).take()};
  }

  const std::unique_ptr<Analyzer> analyzer_;
  Tally tally_;
  const bool allows_on_error_;
};

}  // namespace
}  // namespace pii

Result<std::unique_ptr<Extension>> open_pii_filter(const PiiSettings& settings,
                                                   const ExtensionHost& host) {
  const auto types = pii::parse_types(settings.types);
  if (!types) return fail(types.error());
  const bool is_regex = settings.analyzer == "regex";
  if (is_regex && !settings.presidio_url.empty()) {
    return fail("--pii-presidio-url needs --pii-analyzer presidio");
  }
  auto analyzer =
      is_regex ? pii::open_regex_analyzer(*types, host.workers)
               : pii::open_presidio_analyzer(settings, *types, host.control_client, host.workers);
  if (!analyzer) return fail(analyzer.error());
  return std::make_unique<pii::PiiFilter>(std::move(*analyzer), *types, settings.allows_on_error);
}

}  // namespace warmroute
