#include "simulation/server/event_publisher.h"

#include <utility>

#include "lib/base/url.h"
#include "lib/msgpack/writer.h"

namespace warmroute::sim {
namespace {

constexpr Duration kReplayPollPeriod = std::chrono::milliseconds(25);
constexpr int kTriesForFreePorts = 50;

std::string sequence_frame(uint64_t sequence) {
  std::string frame;
  for (int shift = 56; shift >= 0; shift -= 8) frame += static_cast<char>(sequence >> shift);
  return frame;
}

uint64_t sequence_in(std::string_view frame) {
  uint64_t sequence = 0;
  for (char byte : frame) sequence = sequence << 8 | static_cast<uint8_t>(byte);
  return sequence;
}

// An event is its type and then its fields, which only the map encoding names.
class EventWriter {
 public:
  EventWriter(EventEncoding encoding, std::string_view type, size_t fields)
      : named_(encoding == EventEncoding::map) {
    named_ ? out_.map(fields + 1) : out_.array(fields + 1);
    field("type").text(type);
  }

  msgpack::Writer& field(std::string_view name) { return named_ ? out_.text(name) : out_; }

  template <class Number>
  void numbers(std::string_view name, std::span<const Number> values) {
    field(name).array(values.size());
    for (Number value : values) out_.unsigned_integer(value);
  }

  std::string take() { return out_.take(); }

 private:
  bool named_;
  msgpack::Writer out_;
};

// For each block, what went into its hash besides tokens.
void write_extra_keys(const StoredBlocks& blocks, msgpack::Writer& out) {
  const Job& job = blocks.job;
  const bool adapted = job.model.lora_id != 0;
  out.array(blocks.hashes.size());
  for (size_t block = 0; block < blocks.hashes.size(); ++block) {
    const bool salted = block == 0 && !blocks.parent_hash && !job.cache_salt.empty();
    adapted || salted ? out.array(adapted && salted ? 2 : 1) : out.nil();
    if (adapted) out.text(job.model.name);
    if (salted) out.text(job.cache_salt);
  }
}

Result<std::vector<zeromq::Socket>> bind_from(zeromq::SocketType type,
                                              const EngineSettings& settings, uint16_t port) {
  std::vector<zeromq::Socket> sockets;
  while (sockets.size() < settings.ranks) {
    auto socket = zeromq::Socket::bound(type, "tcp://" + join_host_port(settings.host, port));
    if (!socket) return fail(socket.error());
    port = socket->port() + 1;
    sockets.push_back(std::move(*socket));
  }
  return sockets;
}

// The ports after a free one may be taken.
Result<std::vector<zeromq::Socket>> bind_ranks(zeromq::SocketType type,
                                               const EngineSettings& settings,
                                               std::optional<uint16_t> port) {
  if (!port) return {};
  for (int tries = 1;; ++tries) {
    auto sockets = bind_from(type, settings, *port);
    if (sockets || *port != 0 || tries == kTriesForFreePorts) return sockets;
  }
}

}  // namespace

Result<std::vector<std::unique_ptr<EventPublisher>>> EventPublisher::open_for_ranks(
    const EngineSettings& settings) {
  // XPUB is PUB that also reports subscriptions.
  auto live = bind_ranks(zeromq::SocketType::xpub, settings, settings.events.port);
  if (!live) return fail(live.error());
  auto replay = bind_ranks(zeromq::SocketType::router, settings, settings.events.replay_port);
  if (!replay) return fail(replay.error());
  std::vector<std::unique_ptr<EventPublisher>> publishers;
  for (uint32_t rank = 0; rank < live->size(); ++rank) {
    std::optional<zeromq::Socket> own_replay;
    if (!replay->empty()) own_replay = std::move((*replay)[rank]);
    publishers.push_back(std::make_unique<EventPublisher>(settings, rank, std::move((*live)[rank]),
                                                          std::move(own_replay)));
  }
  return publishers;
}

EventPublisher::EventPublisher(const EngineSettings& settings, uint32_t rank, zeromq::Socket live,
                               std::optional<zeromq::Socket> replay)
    : settings_(settings.events), rank_(rank), live_(std::move(live)), replay_(std::move(replay)) {}

Task<> EventPublisher::run(Cancellation& stop) {
  while (replay_ && co_await sleep_for(kReplayPollPeriod, &stop)) {
    while (auto request = replay_->receive()) {
      if (request->size() == 3) replay_to((*request)[0], sequence_in(request->back()));
    }
  }
}

void EventPublisher::replay_to(std::string_view peer, uint64_t first_sequence) {
  auto send = [&](std::string_view topic, uint64_t sequence, std::string_view batch) {
    if (settings_.encoding == EventEncoding::map) {
      replay_->send({peer, "", topic, sequence_frame(sequence), batch});
    } else {
      replay_->send({peer, "", sequence_frame(sequence), batch});
    }
  };
  const uint64_t oldest = next_sequence_ - history_.size();
  for (uint64_t next = std::max(first_sequence, oldest); next < next_sequence_; ++next) {
    send(settings_.topic, next, history_[next - oldest]);
  }
  send("", UINT64_MAX, "");
}

int EventPublisher::count_subscribers() {
  while (auto notice = live_.receive()) subscribers_ += (*notice)[0].starts_with('\1') ? 1 : -1;
  return subscribers_;
}

void EventPublisher::on_stored(const StoredBlocks& blocks) {
  const Model& model = blocks.job.model;
  EventWriter event(settings_.encoding, "BlockStored", 10);
  event.numbers("block_hashes", blocks.hashes);
  msgpack::Writer& out = event.field("parent_block_hash");
  blocks.parent_hash ? out.unsigned_integer(*blocks.parent_hash) : out.nil();
  event.numbers("token_ids", blocks.tokens);
  event.field("block_size").unsigned_integer(blocks.tokens.size() / blocks.hashes.size());
  event.field("lora_id");
  model.lora_id != 0 ? out.integer(model.lora_id) : out.nil();
  event.field("medium").text("GPU");
  event.field("lora_name");
  model.lora_id != 0 ? out.text(model.name) : out.nil();
  write_extra_keys(blocks, event.field("extra_keys"));
  event.field("group_idx").integer(0);
  event.field("kv_cache_spec_kind").text("full_attention");
  add(event.take());
}

void EventPublisher::on_removed(std::span<const uint64_t> hashes) {
  EventWriter event(settings_.encoding, "BlockRemoved", 3);
  event.numbers("block_hashes", hashes);
  event.field("medium").text("GPU");
  event.field("group_idx").integer(0);
  add(event.take());
}

void EventPublisher::on_cleared() {
  add(EventWriter(settings_.encoding, "AllBlocksCleared", 0).take());
}

void EventPublisher::add(std::string_view event) {
  events_ += event;
  ++event_count_;
}

void EventPublisher::flush() {
  if (event_count_ == 0) return;
  std::string batch = msgpack::Writer().array(3).real(unix_seconds()).array(event_count_).take();
  batch.append(events_).append(msgpack::Writer().integer(rank_).take());
  events_.clear();
  event_count_ = 0;

  count_subscribers();  // or their notices would pile up
  if (batches_to_drop_ > 0) {
    --batches_to_drop_;
  } else {
    live_.send({settings_.topic, sequence_frame(next_sequence_), batch});
  }
  ++next_sequence_;
  if (!replay_) return;
  history_.push_back(std::move(batch));
  if (history_.size() > settings_.replay_batches) history_.pop_front();
}

}  // namespace warmroute::sim
