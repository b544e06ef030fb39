#include "engines/llama_cpp/dialect.h"

#include "engines/metrics_page.h"
#include "lib/json/json_builder.h"

namespace warmroute {
namespace {

constexpr std::string_view kTemplatePath = "/apply-template";

TokenizeStep tokenize_text(JsonValue text, bool adds_special_tokens) {
  return {"/tokenize",
          JsonObjectBuilder().set("content", text).set("add_special", adds_special_tokens).take()};
}

class LlamaCppDialect final : public Dialect {
 public:
  std::string_view name() const override { return "llama.cpp"; }
  std::string_view owner() const override { return "llamacpp"; }

  Task<> describe(EngineProbe /*probe*/, const DialectSettings& /*settings*/,
                  EngineDescription& engine) const override {
    for (ServedModel& model : engine.models)
      model.context_tokens = size_or_zero(JsonValue(model.card)["meta"]["n_ctx"].number());
    co_return;
  }

  // The KV capacity stays unknown: prompts that leave a slot are kept in RAM, up to a limit in
  // bytes.
  Task<Result<EngineReport>> read_report(EngineProbe probe) const override {
    const Result<std::string> properties = co_await probe.get("/props");
    if (!properties) co_return fail(properties.error());
    const auto json = JsonView::parse(*properties);
    EngineReport report{.batch_slots = json ? size_or_zero((*json)["total_slots"].number()) : 0};
    // Reading the metrics would wake it.
    if (json && (*json)["is_sleeping"].boolean() == true) co_return report;
    if (json && (*json)["endpoint_metrics"].boolean() == false) co_return report;
    const Result<std::string> text = co_await probe.get("/metrics");
    if (!text) co_return fail(text.error());
    const MetricsPage page(*text, "llamacpp:");
    report.running = page.sum("requests_processing");
    report.waiting = page.sum("requests_deferred");
    // Its tokens are counted only when an answer ends.
    report.progress = page.sum("n_decode_total");
    co_return report;
  }

  HelpfulFlags helpful_flags() const override { return {.metrics = "--metrics"}; }

  bool can_tokenize() const override { return true; }

  TokenizeStep first_tokenize_step(std::string question) const override {
    const JsonValue asked(question);
    const JsonValue text = asked["prompt"];
    if (!text) return {kTemplatePath, std::move(question)};
    return tokenize_text(text, asked["add_special_tokens"].boolean().value_or(true));
  }

  std::optional<TokenizeStep> next_tokenize_step(std::string_view path,
                                                 std::string_view reply) const override {
    if (path != kTemplatePath) return std::nullopt;
    return tokenize_text(JsonValue(trim(reply))["prompt"], true);
  }
};

}  // namespace

const Dialect& llama_cpp_dialect() {
  static const LlamaCppDialect kDialect;
  return kDialect;
}

}  // namespace warmroute
