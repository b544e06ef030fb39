#include "engines/lmcache/registry.h"

#include <algorithm>

#include "engines/events/event_address.h"
#include "lib/telemetry/log.h"

namespace warmroute::lmcache {
namespace {

using Type = Message::Type;

constexpr size_t kMostWorkers = 16'384;
constexpr size_t kMostSyncBatches = 65'536;
// For a worker with no heartbeats and no engine. A pod may load its model for this long.
constexpr Duration kOrphanTimeout = std::chrono::hours(1);

std::string start_sync(const Message& message, Worker* worker) {
  if (worker == nullptr) return sync_start_reply(message.sync_id, "the worker is not registered");
  if (message.batch_count > kMostSyncBatches) {
    return sync_start_reply(message.sync_id, "there are too many batches");
  }
  worker->chunks.clear(message.location);
  worker->sync = {message.sync_id, std::vector<bool>(message.batch_count)};
  return sync_start_reply(message.sync_id, std::nullopt);
}

// A worker stores nothing new while it syncs. So report its sync as complete as soon as it is done,
// or if we have no record of it.
std::string sync_status(const Message& message, const Worker* worker) {
  if (worker == nullptr || worker->sync.id != message.sync_id) {
    return sync_status_reply(message.sync_id, false, true, {});
  }
  std::vector<uint64_t> missing = worker->sync.missing_batches();
  bool is_complete = worker->sync.has_ended && missing.empty();
  return sync_status_reply(message.sync_id, is_complete, is_complete, missing);
}

void take_report(const Message& message, Worker& worker) {
  FullSync& sync = worker.sync;
  if (message.type != Type::operations && message.sync_id != sync.id) return;
  if (message.type == Type::sync_end) {
    sync.has_ended = true;
    return;
  }
  if (message.type == Type::sync_batch && message.batch_id < sync.has_batch.size()) {
    sync.has_batch[message.batch_id] = true;
  }
  worker.chunks.apply(message.location, message.operations);
}

bool is_same_instance(const Worker& a, const Worker& b) {
  return a.instance_id == b.instance_id && a.ip == b.ip;
}

}  // namespace

Registry::Registry(KvIndex& index, Duration worker_timeout)
    : index_(index), worker_timeout_(worker_timeout) {}

void Registry::follow(const SharedSnapshot& snapshot) {
  directory_ = EngineDirectory(snapshot);
  link_workers();
}

std::optional<std::string> Registry::handle(const Message& message, const Origin& origin,
                                            std::string_view heartbeat_url, TimePoint now) {
  switch (message.type) {
    case Type::registration:
      if (enrol(message, message.ip, origin, now) != nullptr)
        return registration_reply(heartbeat_url);
      return error_reply("there are too many workers");
    case Type::heartbeat:
      return heartbeat(message, origin, now);
    case Type::deregistration:
      if (auto known = find_at(message, message.ip); known != workers_.end()) {
        log::info("LMCache worker {} of {} left", message.worker_id, message.instance_id);
        workers_.erase(known);
        link_workers();
      }
      return std::nullopt;
    case Type::sync_start:
      return start_sync(message, sender_of(message, origin, now));
    case Type::sync_status:
      return sync_status(message, sender_of(message, origin, now));
    case Type::peer_lookup:
      return peer_lookup_reply(find_peer(message, sender_of(message, origin, now)));
    case Type::operations:
    case Type::sync_batch:
    case Type::sync_end:
      if (Worker* worker = sender_of(message, origin, now)) take_report(message, *worker);
  }
  return std::nullopt;
}

Registry::Workers::iterator Registry::find_at(const Message& message, std::string_view ip) {
  auto [first, last] = workers_.equal_range({message.instance_id, message.worker_id});
  auto found = std::find_if(first, last,
                            [&](auto& entry) { return entry.second.ip == comparable_host(ip); });
  return found == last ? workers_.end() : found;
}

// Most messages carry no IP, so the connection must tell apart workers with the same ids.
Worker* Registry::sender_of(const Message& message, const Origin& origin, TimePoint now) {
  auto likeness = [&](const Worker& worker) {
    if (worker.origin == origin) return 4;
    if (worker.ip == origin.ip) return 3;
    if (worker.origin.ip == origin.ip) return 2;
    return directory_.has_engine_at(origin.ip) ? 0 : 1;  // the address may have been translated
  };
  Worker* sender = nullptr;
  int best = 0;
  auto [first, last] = workers_.equal_range({message.instance_id, message.worker_id});
  for (auto entry = first; entry != last; ++entry) {
    int its_likeness = likeness(entry->second);
    if (its_likeness >= best) sender = its_likeness > best ? &entry->second : nullptr;
    best = std::max(best, its_likeness);
  }
  // A worker without heartbeats never registers with a restarted router, but its id may be known.
  if (best == 0 && directory_.knows_instance(message.instance_id)) {
    sender = enrol(message, origin.ip, origin, now);
    if (sender != nullptr) sender->owes_sync = true;
  }
  if (sender == nullptr) {
    ++unattributed_messages_;
  } else {
    note_life(*sender, now);
  }
  return sender;
}

// A worker that registers again has restarted, and has lost its chunks.
Worker* Registry::enrol(const Message& message, const std::string& ip, const Origin& origin,
                        TimePoint now) {
  if (auto earlier = find_at(message, ip); earlier != workers_.end()) workers_.erase(earlier);
  if (workers_.size() >= kMostWorkers) return nullptr;
  Worker& worker = workers_
                       .emplace(std::piecewise_construct,
                                std::forward_as_tuple(message.instance_id, message.worker_id),
                                std::forward_as_tuple(index_, total_chunks_))
                       ->second;
  worker.instance_id = message.instance_id;
  worker.worker_id = message.worker_id;
  worker.ip = comparable_host(ip);
  worker.peer_url = message.peer_url;
  worker.origin = origin;
  worker.registration = ++registrations_;
  worker.last_message_at = now;
  link_workers();
  const auto& engine = worker.chunks.engine();
  log::info("LMCache worker {} of {} registered from {}, for {}", worker.worker_id,
            worker.instance_id, worker.ip, engine ? engine->url : "no engine yet");
  return &worker;
}

std::string Registry::heartbeat(const Message& message, const Origin& origin, TimePoint now) {
  auto known = find_at(message, message.ip);
  bool is_new = known == workers_.end();
  if (is_new) {
    // It may have been enrolled under the address that its first message came from.
    auto guessed = find_at(message, origin.ip);
    if (guessed != workers_.end() && guessed->second.owes_sync) workers_.erase(guessed);
  }
  Worker* worker = is_new ? enrol(message, message.ip, origin, now) : &known->second;
  if (worker == nullptr) return heartbeat_reply(false);
  note_life(*worker, now);
  worker->sends_heartbeats = true;
  worker->peer_url = message.peer_url;
  return heartbeat_reply(std::exchange(worker->owes_sync, false) || is_new);
}

// A peer must have the asker's rank and model: ranks hold different slices, and keys omit the
// model.
PeerHit Registry::find_peer(const Message& message, const Worker* asker) const {
  auto model_of = [this](const Worker& worker) {
    auto engines = directory_.engines_of(worker.instance_id, worker.ip);
    return engines.size() == 1 ? base_model_of(*engines.front()->spec) : "";
  };
  std::string_view model = asker == nullptr ? "" : model_of(*asker);
  PeerHit best;
  for (const auto& [ids, worker] : workers_) {
    bool is_asker = asker == nullptr ? worker.instance_id == message.instance_id : &worker == asker;
    if (is_asker || worker.worker_id != message.worker_id || worker.peer_url.empty()) continue;
    PeerHit hit = worker.chunks.longest_run(message.operations);
    if (hit.chunks <= best.chunks) continue;
    if (std::string_view its = model_of(worker); model.empty() || its.empty() || its == model) {
      best = {worker.instance_id, hit.location, hit.chunks, worker.peer_url};
    }
  }
  return best;
}

void Registry::drop_silent_workers(TimePoint now) {
  // A heartbeat period equal to the timeout, as in LMCache's tutorial, must not count as silence.
  Duration timeout = worker_timeout_ + worker_timeout_ / 10;
  size_t dropped = std::erase_if(workers_, [&](const auto& entry) {
    const Worker& worker = entry.second;
    Duration silence = now - worker.last_message_at;
    if (!worker.sends_heartbeats) return !worker.chunks.engine() && silence > kOrphanTimeout;
    if (silence <= timeout) return false;
    log::warning(
        "LMCache worker {} of {} has been silent for {:.0f} s, so its chunks are forgotten",
        worker.worker_id, worker.instance_id, to_seconds(silence));
    return true;
  });
  if (dropped > 0) link_workers();
}

void Registry::note_life(Worker& worker, TimePoint now) {
  worker.last_message_at = now;
  if (worker.chunks.engine() || worker.pod.empty()) return;
  worker.pod.clear();
  link_workers();
}

void Registry::note_ambiguity(Worker& worker, const EngineDirectory::Members& engines) {
  for (const Member* member : engines) {
    status_.insert(
        {member->engine, {member->engine->url, kLmcacheFeedName, "", FeedState::ambiguous}});
  }
  if (std::exchange(worker.was_warned_of, true)) return;
  log::warning(
      "LMCache instance {} is not used for routing, because {} engines share its IP {}. Say which "
      "is which with --static-lmcache-instances",
      worker.instance_id, engines.size(), worker.ip);
}

// An engine has one live instance: one on its own IP if there is any, and of those the newest.
void Registry::link_workers() {
  auto earlier = std::exchange(status_, {});
  std::unordered_map<const Member*, const Worker*> live;
  std::vector<std::pair<Worker*, const Member*>> claims;
  for (auto& [ids, worker] : workers_) {
    EngineDirectory::Members engines = directory_.engines_of(worker.instance_id, worker.ip);
    if (engines.size() > 1) note_ambiguity(worker, engines);
    const Member* member = engines.size() == 1 ? engines.front() : nullptr;
    // A worker that died with its pod must not pass to the next pod on that IP.
    if (member != nullptr && !worker.pod.empty() && worker.pod != member->spec->name)
      member = nullptr;
    claims.emplace_back(&worker, member);
    if (member == nullptr) continue;
    auto claim = [&](const Worker& w) { return std::pair(is_at(*member, w.ip), w.registration); };
    const Worker*& holder = live[member];
    if (holder == nullptr || claim(worker) > claim(*holder)) holder = &worker;
  }
  for (auto [member, worker] : live) {
    status_[member->engine] = {member->engine->url, kLmcacheFeedName, worker->instance_id,
                               FeedState::live};
    auto before = earlier.extract(member->engine);
    if (!before || before.mapped().state != FeedState::live) {
      index_.set_lmcache_live(*member->engine, true);
    }
  }
  for (const auto& [engine, status] : earlier) index_.set_lmcache_live(*engine, false);
  for (auto [worker, member] : claims) {
    bool is_live = member != nullptr && is_same_instance(*worker, *live[member]);
    if (member != nullptr) worker->pod = member->spec->name;
    worker->chunks.link(is_live ? member->engine : nullptr);
  }
}

std::vector<FeedStatus> Registry::status() const {
  std::vector<FeedStatus> out;
  out.reserve(status_.size());
  for (const auto& [engine, status] : status_) out.push_back(status);
  return out;
}

}  // namespace warmroute::lmcache
