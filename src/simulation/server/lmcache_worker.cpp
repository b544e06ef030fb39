#include "simulation/server/lmcache_worker.h"

#include <algorithm>
#include <utility>

#include "cache_index/chunk_hash.h"
#include "lib/base/url.h"
#include "lib/msgpack/reader.h"
#include "lib/telemetry/log.h"

namespace warmroute::sim {
namespace {

constexpr std::string_view kHashSeed = "123";
constexpr std::string_view kLocation = "LocalCPUBackend";
constexpr size_t kOperationsPerBatch = 50;
constexpr size_t kKeysPerSyncBatch = 2000;
constexpr size_t kMaxUnsent = 100'000;
constexpr Duration kReplyTimeout = std::chrono::seconds(30);
constexpr Duration kHeartbeatTimeout = std::chrono::seconds(2);
constexpr Duration kPollPeriod = std::chrono::milliseconds(10);

// Calls `visit` with each run of at most `size` items, and once even if there are none.
template <class Item, class Incoming>
void in_batches(const std::vector<Item>& items, size_t size, Incoming visit) {
  size_t start = 0;
  do {
    visit(std::span(items).subspan(start, std::min(size, items.size() - start)));
    start += size;
  } while (start < items.size());
}

// A reader at the value of `key` in a map. It has failed if there is no such key.
msgpack::Reader member_of(msgpack::Reader map, std::string_view key) {
  for (size_t left = map.map(); left > 0; --left) {
    if (map.text() == key) return map;
    map.skip();
  }
  map.fail();
  return map;
}

// The reply, or nothing if none came in time.
Task<std::string> ask(zeromq::Socket& socket, std::string request, Cancellation& stop,
                      Duration timeout = kReplyTimeout) {
  while (socket.receive()) {
    // A reply that came too late.
  }
  socket.send({"", request});
  const TimePoint deadline = Clock::now() + timeout;
  while (Clock::now() < deadline && co_await sleep_for(kPollPeriod, &stop)) {
    if (auto frames = socket.receive()) co_return std::string(frames->back());
  }
  co_return "";
}

Result<zeromq::Socket> connect_to(zeromq::SocketType type, std::string_view address) {
  return zeromq::Socket::connected(type, "tcp://" + std::string(address));
}

}  // namespace

Result<std::unique_ptr<LmcacheWorker>> LmcacheWorker::connect(const EngineSettings& settings) {
  auto push = connect_to(zeromq::SocketType::push, settings.lmcache.pull_address);
  if (!push) return fail(push.error());
  std::optional<zeromq::Socket> requests;
  if (!settings.lmcache.reply_address.empty()) {
    auto dealer = connect_to(zeromq::SocketType::dealer, settings.lmcache.reply_address);
    if (!dealer) return fail(dealer.error());
    requests = std::move(*dealer);
  }
  return std::make_unique<LmcacheWorker>(settings, std::move(*push), std::move(requests));
}

LmcacheWorker::LmcacheWorker(const EngineSettings& settings, zeromq::Socket push,
                             std::optional<zeromq::Socket> requests)
    : settings_(settings.lmcache),
      host_(settings.host),
      port_(settings.port),
      instance_id_(settings_.instance_id.empty() ? "sim-" + join_host_port(host_, port_)
                                                 : settings_.instance_id),
      push_(std::move(push)),
      requests_(std::move(requests)),
      tier_(settings.profile.kv_capacity_tokens, settings_.chunk_tokens) {}

msgpack::Writer LmcacheWorker::message(std::string_view type, size_t more_members) const {
  msgpack::Writer out;
  out.map(3 + more_members).text("type").text(type);
  out.text("instance_id").text(instance_id_).text("worker_id").integer(0);
  return out;
}

msgpack::Writer LmcacheWorker::sync_message(std::string_view type, size_t more_members) const {
  msgpack::Writer out = message(type, 2 + more_members);
  out.text("location").text(kLocation).text("sync_id").text(std::to_string(syncs_));
  return out;
}

std::string LmcacheWorker::introduction(std::string_view type) const {
  msgpack::Writer out = message(type, 3);
  return out.text("ip").text(host_).text("port").integer(port_).text("peer_init_url").nil().take();
}

Task<> LmcacheWorker::run(Cancellation& stop) {
  if (requests_) {
    co_await register_by_request(stop);
  } else {
    push_.send({introduction("RegisterMsg")});
    reporting_ = true;
  }
  if (!reporting_) co_return;
  flush();
  while (co_await sleep_for(settings_.heartbeat_period, &stop)) co_await send_heartbeat(stop);
  push_.send({introduction("DeRegisterMsg")});
}

// Like LMCache, it tries once, and sends heartbeats only to an address that the reply gives.
Task<> LmcacheWorker::register_by_request(Cancellation& stop) {
  const std::string reply = co_await ask(*requests_, introduction("RegisterMsg"), stop);
  const msgpack::Reader extra = member_of(msgpack::Reader(reply), "extra_config");
  reporting_ = extra.ok();
  if (!reporting_ && !stop.cancelled()) {
    log::warning("The LMCache controller at {} did not register us", settings_.reply_address);
  }
  const std::string_view address = member_of(extra, "heartbeat_url").text();
  if (address.empty()) co_return;
  auto dealer = connect_to(zeromq::SocketType::dealer, address);
  if (dealer) {
    heartbeats_ = std::move(*dealer);
  } else {
    log::warning("There will be no LMCache heartbeats: {}", dealer.error());
  }
}

Task<> LmcacheWorker::send_heartbeat(Cancellation& stop) {
  if (!requests_) push_.send({introduction("HeartbeatMsg")});
  if (!heartbeats_) co_return;
  const std::string reply =
      co_await ask(*heartbeats_, introduction("HeartbeatMsg"), stop, kHeartbeatTimeout);
  msgpack::Reader commands = member_of(msgpack::Reader(reply), "commands");
  if (commands.array() > 0 && member_of(commands, "command_type").text() == "full_sync") {
    reporting_ = false;
    co_await sync_fully(stop);
    reporting_ = true;
    flush();
  }
}

Task<> LmcacheWorker::sync_fully(Cancellation& stop) {
  ++syncs_;
  const std::vector<int64_t> keys(held_.begin(), held_.end());
  const int64_t batches = (std::max<size_t>(keys.size(), 1) - 1) / kKeysPerSyncBatch + 1;
  msgpack::Writer start = sync_message("FullSyncStartMsg", 2);
  start.text("total_keys").integer(std::ssize(keys)).text("batch_count").integer(batches);
  const std::string reply = co_await ask(*requests_, start.take(), stop);
  const std::string accepted = msgpack::Writer().boolean(true).take();
  if (member_of(msgpack::Reader(reply), "accepted").skip() != accepted) co_return;

  int64_t batch_id = 0;
  in_batches(keys, kKeysPerSyncBatch, [&](std::span<const int64_t> batch) {
    msgpack::Writer out = sync_message("FullSyncBatchMsg", 2);
    out.text("batch_id").integer(batch_id++).text("keys").array(batch.size());
    for (int64_t key : batch) out.integer(key);
    push_.send({out.take()});
  });
  msgpack::Writer end = sync_message("FullSyncEndMsg", 1);
  push_.send({end.text("actual_total_keys").integer(std::ssize(keys)).take()});
}

void LmcacheWorker::on_prefilled(const Job& job) {
  const uint32_t chunk = settings_.chunk_tokens;
  const ChunkForm form{chunk_root(ChunkAlgorithm::builtin, kHashSeed), ChunkExtra::empty_tuple};
  const std::span<const uint32_t> tokens = job.prompt().first(job.prompt().size() / chunk * chunk);
  const std::vector<uint64_t> keys =
      chunk_keys(ChunkAlgorithm::builtin, chunk, {&form, 1}, tokens).front();

  const size_t hits = tier_.match(keys).blocks;
  for (uint64_t key : std::span(keys).first(hits)) tier_.pin(key);
  std::vector<uint64_t> evicted;
  tier_.allocate((keys.size() - hits) * chunk, evicted);
  for (uint64_t key : evicted) {
    held_.erase(key);
    unsent_.push_back({"evict", key});
  }
  for (uint64_t key : std::span(keys).subspan(hits)) {
    if (!tier_.name_block(key)) continue;
    held_.insert(key);
    unsent_.push_back({"admit", key});
  }
  tier_.release(keys, 0);
}

void LmcacheWorker::flush() {
  if (!reporting_ && unsent_.size() > kMaxUnsent) unsent_.clear();
  if (!reporting_ || unsent_.empty()) return;
  in_batches(unsent_, kOperationsPerBatch, [&](std::span<const Operation> batch) {
    msgpack::Writer out = message("BatchedKVOperationMsg", 2);
    out.text("location").text(kLocation).text("operations").array(batch.size());
    for (const Operation& operation : batch) {
      out.map(3).text("op_type").text(operation.type);
      out.text("key").integer(static_cast<int64_t>(operation.key));
      out.text("seq_num").unsigned_integer(next_sequence_++);
    }
    push_.send({out.take()});
  });
  unsent_.clear();
}

}  // namespace warmroute::sim
