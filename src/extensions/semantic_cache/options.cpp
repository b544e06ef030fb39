#include "extensions/semantic_cache/settings.h"

namespace warmroute {

void add_semantic_options(flags::Table& table, SemanticCacheSettings& settings) {
  table.section("Semantic cache");
  table.add("semantic-cache-model", flags::text(settings.model, "MODEL"),
            "The embedding model: one that the fleet or a provider serves, or else a folder or a "
            "Hub id to run in the router.");
  table.add("semantic-cache-dir", flags::text(settings.folder, "FOLDER"),
            "Where the cache outlives a restart. If empty, it is kept in memory only.");
  table.add("semantic-cache-threshold", flags::real(settings.threshold, 0, 1),
            "The least cosine similarity that is a hit.");
  table.add("semantic-cache-max-entries", flags::integer(settings.limits.entries, 1),
            "Beyond this many answers, the least recently used is dropped.");
  table.add("semantic-cache-max-memory", flags::bytes(settings.limits.bytes, 1),
            "The same, for the size of all answers and their vectors.");
  table.add("semantic-cache-ttl", flags::seconds(settings.limits.age),
            "An older answer is dropped. 0 keeps it.");
  table.add("semantic-cache-max-text", flags::bytes(settings.max_text_bytes),
            "The longest message that is compared by meaning. Of a longer one only the last line "
            "is, and the rest must be identical.");
  table.add("semantic-cache-timeout", flags::positive_seconds(settings.timeout),
            "How long a request may wait for its embedding and lookup before it goes on.");
  table.add("semantic-cache-threads", flags::integer(settings.threads, 1, 256),
            "Threads for an embedding model that runs in the router.");
  table
      .add("semantic-cache-runtime", flags::text(settings.runtime, "FILE"),
           "ONNX Runtime's library.")
      .default_is("searched for");
}

}  // namespace warmroute
