#include "engines/events/subscription.h"

#include <bit>

#include "lib/base/big_endian.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;
using zeromq::Message;
using zeromq::SocketType;

constexpr int kBatchesPerPump = 64;
constexpr Duration kReplaySilence = 2s;
constexpr Duration kRetryDelay = 2s;
constexpr uint64_t kEndOfReplay = ~uint64_t{0};

// Live batches and replayed ones, old and new, all end with the sequence and the payload.
std::optional<uint64_t> sequence_of(const Message& message) {
  if (message.size() < 2 || message[message.size() - 2].size() != 8) return std::nullopt;
  return from_big_endian(message[message.size() - 2]);
}

}  // namespace

Subscription::Subscription(zeromq::Reactor& reactor, KvIndex& index, std::shared_ptr<Engine> engine,
                           const EventAddress& address, uint32_t rank)
    : reactor_(reactor),
      replay_endpoint_(address.replay_port ? tcp_endpoint(address.host, *address.replay_port) : ""),
      status_{engine->url, kEventFeedName, tcp_endpoint(address.host, address.port)},
      applier_(index, std::move(engine), rank) {}

Subscription::~Subscription() {
  reactor_.forget(*this);
  if (sequence_.next() > 0) applier_.reset();
}

FeedState Subscription::state() const {
  if (!connected_) return FeedState::connecting;
  if (replay_) return FeedState::replaying;
  return applier_.is_usable() ? FeedState::live : FeedState::unusable;
}

FeedStatus Subscription::status() const {
  FeedStatus status = status_;
  status.state = state();
  return status;
}

Result<> Subscription::connect() {
  auto live = reactor_.open(SocketType::sub, *this);
  if (!live) return fail(live.error());
  live_ = std::move(*live);
  auto monitor = reactor_.monitor(*live_, *this);
  if (!monitor) return fail(monitor.error());
  monitor_ = std::move(*monitor);
  return live_->connect(status_.source);
}

// Closing the socket keeps the old process's last batches apart from the new one's first.
void Subscription::disconnect(TimePoint now) {
  if (connected_) {
    log::warning("Lost the KV events of {} at {}", status_.engine_url, status_.source);
    forget();
  }
  connect_at_ = connected_ ? now : now + kRetryDelay;
  connected_ = false;
  replay_.reset();
  after_gap_.reset();
  live_.reset();
  monitor_.reset();
}

void Subscription::tick(TimePoint now, uint32_t rank_count) {
  applier_.set_rank_count(rank_count);
  if (!live_ && now >= connect_at_) {
    if (Result<> connecting = connect(); !connecting) {
      log::warning("Cannot subscribe to {}: {}", status_.source, connecting.error());
      disconnect(now + 10 * kRetryDelay);
    }
  }
  if (replay_ && now >= replay_->deadline) {
    // The reply may be waiting unread, if other feeds kept this thread busy.
    if (read_replay(now)) return reactor_.schedule(*this);
    // The publisher drops what does not fit its queue, and that may be the end marker.
    if (replay_->has_progressed && start_replay(now)) return;
    log::warning("{} did not answer a request to replay KV events", replay_endpoint_);
    end_replay(now);
  }
}

void Subscription::watch_link(TimePoint now) {
  while (monitor_) {
    const std::optional<Message> event = monitor_->receive();
    if (!event) return;
    if (zeromq::Reactor::is_disconnection(*event)) return disconnect(now);
    connected_ = true;
    reactor_.announce_change();
    log::info("Following the KV events of {} at {}", status_.engine_url, status_.source);
    if (!replay_) start_replay(now);
  }
}

bool Subscription::pump(TimePoint now) {
  watch_link(now);
  for (int count = 0; count < kBatchesPerPump; ++count) {
    if (!read_replay(now) && !read_live(now)) return false;
  }
  return true;
}

bool Subscription::read_live(TimePoint now) {
  std::optional<Message> message = connected_ && !after_gap_ ? live_->receive() : std::nullopt;
  if (message) take_live(*message, now);
  return message.has_value();
}

void Subscription::take_live(Message& message, TimePoint now) {
  using enum EventSequence::Standing;
  std::optional<uint64_t> sequence = sequence_of(message);
  if (!sequence || *sequence == kEndOfReplay) return note_malformed();
  EventSequence::Standing standing = sequence_.standing_of_live(*sequence, message.back());
  if (standing == replayed) return;
  if (standing == restarted) {
    log::info("The KV events of {} have started again", status_.engine_url);
    replay_.reset();
    forget();
  }
  if (*sequence > sequence_.next()) {
    if (sequence_.next() > 0 && !replay_) ++status_.gaps;
    if (replay_ || start_replay(now)) {
      after_gap_ = std::move(message);
      return;
    }
    skip_gap();
  }
  replay_.reset();
  sequence_.note_live(*sequence);
  apply(message.back());
}

// Each replay uses a new socket, so that late replies to an earlier one cannot be mistaken for it.
bool Subscription::start_replay(TimePoint now) {
  if (replay_endpoint_.empty()) return false;
  auto socket = reactor_.open(SocketType::dealer, *this);
  if (!socket || !socket->connect(replay_endpoint_)) return false;
  socket->send({"", to_big_endian(sequence_.next(), 8)});
  replay_ = Replay{std::move(*socket), now + kReplaySilence};
  return true;
}

bool Subscription::read_replay(TimePoint now) {
  const std::optional<Message> message = replay_ ? replay_->socket.receive() : std::nullopt;
  if (!message) return false;
  std::optional<uint64_t> sequence = sequence_of(*message);
  if (!sequence) {
    note_malformed();
  } else if (*sequence == kEndOfReplay) {
    // The items just before the marker may have been dropped.
    bool is_short = after_gap_ && sequence_of(*after_gap_) > sequence_.next();
    if (!is_short || !replay_->has_progressed || !start_replay(now)) end_replay(now);
  } else if (*sequence > sequence_.next() && replay_->has_progressed) {
    if (!start_replay(now)) end_replay(now);
  } else if (*sequence >= sequence_.next()) {
    if (*sequence > sequence_.next()) skip_gap();
    replay_->has_progressed = true;
    replay_->deadline = now + kReplaySilence;
    sequence_.note_replayed(*sequence, message->back());
    apply(message->back());
  }
  return true;
}

void Subscription::end_replay(TimePoint now) {
  replay_.reset();
  reactor_.schedule(*this);
  std::optional<Message> waiting = std::exchange(after_gap_, std::nullopt);
  if (!waiting) return;
  if (uint64_t sequence = *sequence_of(*waiting); sequence > sequence_.next()) {
    skip_gap();
    sequence_.note_live(sequence - 1);
  }
  take_live(*waiting, now);
}

void Subscription::skip_gap() {
  if (sequence_.next() == 0) return;  // we joined late, and know of nothing that could be stale
  log::warning("KV events of {} were lost from number {} on, so its blocks are forgotten",
               status_.engine_url, sequence_.next());
  forget();
}

void Subscription::forget() {
  ++status_.resets;
  applier_.reset();
  sequence_ = {};
}

void Subscription::apply(std::string_view payload) {
  ++status_.batches;
  if (!applier_.apply(payload)) note_malformed();
}

void Subscription::note_malformed() {
  if (std::has_single_bit(++status_.malformed)) {
    log::warning("Skipped a malformed KV event from {} ({} so far)", status_.source,
                 status_.malformed);
  }
}

}  // namespace warmroute
