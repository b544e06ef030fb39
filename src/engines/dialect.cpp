#include "engines/dialect.h"

#include <algorithm>

#include "engines/llama_cpp/dialect.h"
#include "engines/openai/dialect.h"
#include "engines/sglang/dialect.h"
#include "engines/vllm/dialect.h"

namespace warmroute {
namespace {

// The models wait for these answers, which a busy engine may be slow to give.
constexpr Duration kLongestWaitForTraits = std::chrono::seconds(3);

std::optional<EngineKind> find_kind(auto matches) {
  const auto found = std::ranges::find_if(dialects(), matches);
  if (found == dialects().end()) return std::nullopt;
  return static_cast<EngineKind>(found - dialects().begin());
}

EngineKind recognise(const ServedModel& model) {
  const JsonValue owner = JsonValue(model.card)["owned_by"];
  return find_kind([&](const Dialect* dialect) { return owner.equals(dialect->owner()); })
      .value_or(EngineKind::openai);
}

}  // namespace

Task<> Dialect::describe(EngineProbe /*probe*/, const DialectSettings& /*settings*/,
                         EngineDescription& /*engine*/) const {
  co_return;
}

std::span<const Dialect* const> dialects() {
  static const Dialect* const kDialects[] = {&vllm_dialect(), &sglang_dialect(),
                                             &llama_cpp_dialect(), &tensorrt_llm_dialect(),
                                             &openai_dialect()};
  return kDialects;
}

std::optional<EngineKind> kind_named(std::string_view name) {
  return find_kind([&](const Dialect* dialect) { return dialect->name() == name; });
}

Task<Result<EngineDescription>> describe_engine(EngineProbe probe, DialectSettings settings,
                                                EngineTraits earlier) {
  auto models = (co_await probe.get("/v1/models")).and_then(parse_model_list);
  if (!models) co_return fail(std::move(models.error()));
  EngineDescription engine{std::move(*models), std::move(earlier)};
  if (engine.models.empty()) co_return engine;
  const EngineKind kind = settings.kind.value_or(recognise(engine.models.front()));
  if (kind != engine.traits.kind) engine.traits = EngineTraits::of(kind);
  probe.timeout = std::min(probe.timeout, kLongestWaitForTraits);
  co_await dialect_of(kind).describe(probe, settings, engine);
  for (ServedModel& model : engine.models) {
    if (model.parent.empty() && !engine.traits.weights.empty()) model.root = engine.traits.weights;
  }
  co_return engine;
}

}  // namespace warmroute
