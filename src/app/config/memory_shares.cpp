#include "app/config/memory_shares.h"

#include <algorithm>

namespace warmroute {
namespace {

constexpr double kBytesPerConnection = 12 << 10;

}  // namespace

// The shares add up to more than the whole, since few routers fill every part at once. MemoryWatch
// steps in for those that do.
void share_out_memory(Settings& settings, const std::function<bool(std::string_view)>& is_given) {
  auto lower = [&](std::string_view option, size_t& bound, size_t most) {
    if (!is_given(option)) bound = std::min(bound, most);
  };
  auto give = [&](std::string_view option, size_t& bound, double share) {
    if (settings.memory_limit == 0) return;
    lower(option, bound, static_cast<size_t>(static_cast<double>(settings.memory_limit) * share));
  };
  http::ServerLimits& limits = settings.limits;
  give("max-buffered-size", limits.max_buffered_bytes, 0.25);
  give("max-connections", limits.max_connections, 0.25 / kBytesPerConnection);
  give("tokenizers-max-memory", settings.tokenizers.max_loaded_bytes, 0.4);
  give("tokenize-max-memory", settings.tokenizers.max_working_bytes, 0.15);
  give("tokenizer-cache-bytes", settings.tokenizers.cache_bytes, 0.1);
  give("kv-index-max-blocks", settings.kv.index.max_blocks, 0.15 / kIndexBytesPerBlock);
  give("prefix-index-bytes", settings.policy.prefix_index_bytes, 0.03);
  give("semantic-cache-max-memory", settings.semantic_cache.limits.bytes, 0.1);
  give("resume-max-memory", settings.resume.max_kept_bytes, 0.1);
  give("callbacks-max-memory", settings.callbacks.max_memory_bytes, 0.1);

  if (!is_given("max-buffered-size")) {
    // Room is made for a body or a queue of the size that was asked for.
    const size_t for_body = is_given("max-body-size") ? limits.max_body_bytes / 3 * 4 + 4 : 0;
    const size_t for_queue = is_given("queue-max-bytes") ? settings.queue.max_bytes / 2 * 3 : 0;
    limits.max_buffered_bytes = std::max({limits.max_buffered_bytes, for_body, for_queue});
    lower("max-body-size", limits.max_body_bytes, limits.max_buffered_bytes / 4 * 3);
  }
  lower("queue-max-bytes", settings.queue.max_bytes, limits.max_buffered_bytes / 2);
}

}  // namespace warmroute
