#pragma once

#include "extensions/semantic_cache/local_model.h"
#include "extensions/semantic_cache/settings.h"
#include "lib/async/published.h"
#include "lib/base/health_warning.h"
#include "lib/base/once_a_minute.h"
#include "proxy/proxy.h"
#include "server/extension_host.h"

namespace warmroute::semantic {

// Gets embeddings from whoever serves the model, or else from a copy that runs here.
class Embedder {
 public:
  Embedder(const SemanticCacheSettings& settings, const ExtensionHost& host);

  // On the control loop. Loads the model once it sees that nobody serves it.
  Task<> run(Cancellation& stop);
  // Any loop. Empty if none can be had in time.
  Task<Embedding> embed(Proxy& proxy, const Call& call, std::string text, TimePoint deadline);

  std::optional<std::string> warning() const { return warning_.get(); }
  void write_metrics(MetricsWriter& out) const;

 private:
  std::optional<std::string> served_name(const RoutingTable& table) const;
  Task<Result<>> load(Cancellation& stop);
  Task<Result<Embedding>> embed_here(std::string text, TimePoint deadline);
  void note_failure(std::string_view cause);

  const SemanticCacheSettings settings_;
  const ExtensionHost& host_;
  Published<LocalModel> local_;
  HealthWarning warning_;
  Counter served_, made_here_, unreadable_, failed_;
  OnceAMinute log_limit_;
  WorkerPool workers_;  // last, since they use the others
};

}  // namespace warmroute::semantic
