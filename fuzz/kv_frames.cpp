// The input is one LMCache message, or vLLM's event batches one after another. Whatever an engine
// announces, the index stays within the prompt, and a reset leaves nothing behind.

#include <array>
#include <numeric>

#include "engines/events/event_applier.h"
#include "engines/lmcache/message.h"
#include "fleet/fleet.h"
#include "fuzz.h"
#include "lib/msgpack/reader.h"

namespace warmroute::fuzz {
namespace {

SharedSnapshot one_engine() {
  Fleet fleet;
  fleet.set_membership({.engines = {{.url = "http://127.0.0.1:1", .models = {{.name = "m"}}}}});
  return fleet.snapshot();
}

void check_lmcache(std::string_view payload) {
  const Result<lmcache::Message> message = lmcache::decode(payload);
  if (!message) return check(!message.error().empty(), "a refusal has a cause");
  check(message->operations.size() <= payload.size(), "a message does not outgrow its bytes");
  const std::string reply = lmcache::sync_start_reply(message->sync_id, message->instance_id);
  check(msgpack::Reader(reply).skip() == reply, "a reply that quotes it is one value");
}

void check_batch(std::string_view payload) {
  EventBatch batch;
  if (!batch.decode(payload)) return;
  for (const KvEvent& event : batch.events()) {
    const StoredBlocks& blocks = event.blocks;
    check(blocks.contents.empty() || blocks.contents.size() == blocks.names.size(),
          "each block has its contents");
    check(blocks.contents.empty() || blocks.block_tokens > 0, "blocks have a size");
    check(lies_in(blocks.adapter, payload) && lies_in(blocks.cache_salt, payload),
          "texts point into the payload");
  }
}

void check_lookup(KvIndex& index, const Snapshot& snapshot) {
  std::array<uint32_t, 24> tokens{};
  std::iota(tokens.begin(), tokens.end(), 1);
  const SharedPromptKeys keys = index.keys_for(*snapshot.find_model("m"), "", tokens);
  if (!keys) return;
  std::vector<uint32_t> matched;
  std::vector<MatchDetail> details;
  index.look_up(*keys, TimePoint(), matched, details);
  for (uint32_t count : matched) check(count <= tokens.size(), "a match lies within the prompt");
}

void check_events(std::string_view payloads) {
  static const SharedSnapshot snapshot = one_engine();
  const std::shared_ptr<Engine>& engine = snapshot->members.front().engine;
  KvIndex index;
  index.follow(snapshot);
  EventApplier applier(index, engine, 0);
  applier.set_rank_count(2);
  for (msgpack::Reader reader(payloads); reader.ok() && !reader.at_end();) {
    const std::string_view payload = reader.skip();
    check(lies_in(payload, payloads), "a value lies in its frame");
    check_batch(payload);
    applier.apply(payload);
  }
  check_lookup(index, *snapshot);
  applier.reset();
  check(index.blocks_held(*engine) == BlocksHeld(), "a reset forgets every block");
}

}  // namespace

void test(std::string_view input) {
  check_lmcache(input);
  check_batch(input);
  constexpr uint8_t kShortArray = 0x90;
  if (!input.empty() && (input[0] & 0xF0) == kShortArray) check_events(input);
}

}  // namespace warmroute::fuzz
