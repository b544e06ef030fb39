#include "extensions/semantic_cache/embedder.h"

#include <algorithm>

#include "extensions/semantic_cache/served_model.h"
#include "fleet/fleet.h"
#include "lib/base/backoff.h"
#include "lib/telemetry/log.h"
#include "proxy/routing.h"

namespace warmroute::semantic {
namespace {

using namespace std::chrono_literals;

// Short, so that under overload a request goes on at once and not after its timeout.
constexpr size_t kQueuedPerThread = 16;
constexpr Duration kWaitForDiscovery = 10s;

}  // namespace

Embedder::Embedder(const SemanticCacheSettings& settings, const ExtensionHost& host)
    : settings_(settings),
      host_(host),
      workers_("semantic-embed", settings.threads, settings.threads * kQueuedPerThread) {
  forbid_onnx_telemetry();
}

std::optional<std::string> Embedder::served_name(const RoutingTable& table) const {
  for (const std::string& name : {settings_.model, hub_id_for(settings_.model)}) {
    const std::string_view model = table.resolve(name);
    if (table.find(model) != nullptr) return std::string(model);
  }
  return std::nullopt;
}

Task<> Embedder::run(Cancellation& stop) {
  const TimePoint discovered_by = Clock::now() + kWaitForDiscovery;
  Backoff backoff(1s, 5min);
  TimePoint next_try;
  do {
    const auto table = host_.routing.tables().get();
    if (served_name(*table)) {
      warning_.clear();
    } else if (Clock::now() >=
               (table->fleet->awaiting_models ? std::max(next_try, discovered_by) : next_try)) {
      const Result<> loaded = co_await load(stop);
      if (loaded) {
        warning_.clear();
        log::info("The semantic cache runs {} in the router", settings_.model);
      }
      if (loaded || stop.cancelled()) co_return;
      const std::string cause = fmt::format("Nobody serves {}, and it cannot run here: {}",
                                            settings_.model, loaded.error());
      if (warning_.set("The semantic cache matches only identical requests. " + cause)) {
        log::error("The semantic cache matches only identical requests. {}", cause);
      }
      next_try = Clock::now() + backoff.next();
    }
  } while (co_await sleep_for(1s, &stop));
}

// Nothing else is queued before the model is loaded, so the workers take each job.
Task<Result<>> Embedder::load(Cancellation& stop) {
  if (!kHasLocalTokenizers) co_return fail(kNoLocalTokenizers);
  auto runtime = *co_await workers_.run([this] { return open_onnx_runtime(settings_.runtime); });
  if (!runtime) co_return fail(runtime.error());
  auto files = co_await gather_model_files(settings_.model, workers_, stop);
  if (!files) co_return fail(files.error());
  auto model = *co_await workers_.run([&] { return LocalModel::load(*runtime, *files); });
  if (!model) co_return fail(model.error());
  local_.set(std::move(*model));
  co_return Result<>();
}

Task<Embedding> Embedder::embed(Proxy& proxy, const Call& call, std::string text,
                                TimePoint deadline) {
  const std::optional<std::string> served = served_name(*call.loop.routing());
  Result<Embedding> embedding =
      co_await (served ? embed_by_request(proxy, call, *served, std::move(text), deadline)
                       : embed_here(std::move(text), deadline));
  if (!embedding) {
    note_failure(embedding.error());
    co_return Embedding();
  }
  (embedding->empty() ? unreadable_ : served ? served_ : made_here_).add();
  co_return std::move(*embedding);
}

Task<Result<Embedding>> Embedder::embed_here(std::string text, TimePoint deadline) {
  auto model = local_.get();
  if (!model) co_return fail("it is not loaded");
  auto job = [model = std::move(model), text = std::move(text)] { return model->embed(text); };
  auto embedding = co_await workers_.run(std::move(job), deadline);
  if (!embedding) co_return fail("--semantic-cache-threads cannot keep up");
  co_return std::move(*embedding);
}

void Embedder::note_failure(std::string_view cause) {
  failed_.add();
  if (log_limit_.is_due())
    log::warning("The semantic cache got no embedding from {}: {}", settings_.model, cause);
}

void Embedder::write_metrics(MetricsWriter& out) const {
  out.counter("warmroute_semantic_cache_embeddings_total", "Texts to embed, by what came of them.");
  out.sample({{"outcome", "served"}}, served_);
  out.sample({{"outcome", "local"}}, made_here_);
  out.sample({{"outcome", "unreadable"}}, unreadable_);
  out.sample({{"outcome", "failed"}}, failed_);
}

}  // namespace warmroute::semantic
