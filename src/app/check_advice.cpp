#include "app/check_advice.h"

#include "engines/dialect.h"
#include "engines/events/event_address.h"
#include "lib/json/json_builder.h"

namespace warmroute {
namespace {

// False also if the engine does not generate, or is too busy to answer.
Task<bool> hides_cached_tokens(const EngineProbe& probe, const std::string& model) {
  // Some engines report only a count above 0, so a prompt of a few blocks is sent twice.
  constexpr int kWords = 300;
  std::string prompt;
  for (int i = 0; i < kWords; ++i) prompt += " the";
  for (int round = 0; round < 2; ++round) {
    http::Fetch fetch =
        probe.access.request(probe.url, "/v1/completions", probe.timeout, probe.stop);
    fetch.method = "POST";
    fetch.headers.add("Content-Type", "application/json");
    fetch.body =
        JsonObjectBuilder().set("model", model).set("prompt", prompt).set("max_tokens", 1).take();
    const std::string reply = (co_await probe.access.body_of(std::move(fetch))).value_or("");
    const auto json = JsonView::parse(reply);
    if (!json || !(*json)["usage"].is_object() ||
        (*json)["usage"]["prompt_tokens_details"]["cached_tokens"].integer()) {
      co_return false;
    }
  }
  co_return true;
}

}  // namespace

Task<> advise_on_engine(const EngineProbe& probe, const EngineSpec& spec,
                        const KvEventSettings& events, EngineReport report,
                        std::vector<Finding>& findings) {
  const HelpfulFlags flags = dialect_of(spec.traits.kind).helpful_flags();
  auto advise = [&](std::string_view flag, std::string_view gain) {
    if (flag.empty()) return;
    findings.push_back(
        {Finding::Grade::advice, "flags",
         fmt::format("Start {} with {}, so that the router {}", spec.url, flag, gain)});
  };
  if (!report.progress) advise(flags.metrics, "can read its load and tell when it is frozen");
  if (!spec.traits.caches_prefixes || spec.models.empty()) co_return;

  const std::vector<EventAddress> followed = event_addresses(spec, events, report);
  const std::vector<EventAddress>& stated = spec.traits.event_sources;
  if (followed.empty() && stated.empty()) {
    advise(flags.kv_events, "knows what it has cached");
  } else if (!stated.empty() && !stated.front().replay_port) {
    advise("a replay_endpoint in --kv-events-config", "can catch up after a restart or a gap");
  }
  if (!flags.cached_tokens.empty() && co_await hides_cached_tokens(probe, spec.models.front().name))
    advise(flags.cached_tokens, "can check and correct its predictions of cache hits");
}

}  // namespace warmroute
