#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engines/events/event_address.h"
#include "engines/events/event_applier.h"
#include "engines/events/event_sequence.h"
#include "engines/status.h"
#include "lib/zmq/reactor.h"

namespace warmroute {

// Follows one publisher of KV events: one data-parallel rank of one engine.
//
// A lost connection nearly always means a restart, so it forgets what the publisher announced.
// On connecting, and after a gap, it asks for a replay; live batches wait meanwhile. If the gap
// cannot be filled, removals may have been missed, so then too it forgets.
class Subscription : public zeromq::Pump {
 public:
  Subscription(zeromq::Reactor& reactor, KvIndex& index, std::shared_ptr<Engine> engine,
               const EventAddress& address, uint32_t rank);
  ~Subscription() override;

  bool pump(TimePoint now) override;
  // Connects when it is time, and gives up on a silent replay.
  void tick(TimePoint now, uint32_t rank_count);

  FeedStatus status() const;
  FeedState state() const;

 private:
  struct Replay {
    zeromq::Socket socket;
    TimePoint deadline;
    bool has_progressed = false;
  };

  Result<> connect();
  void disconnect(TimePoint now);
  void watch_link(TimePoint now);
  // These take at most one message, and say if they did.
  bool read_live(TimePoint now);
  bool read_replay(TimePoint now);
  void take_live(zeromq::Message& message, TimePoint now);
  bool start_replay(TimePoint now);
  void end_replay(TimePoint now);
  void apply(std::string_view payload);
  void note_malformed();
  void forget();
  void skip_gap();

  zeromq::Reactor& reactor_;
  const std::string replay_endpoint_;  // empty if there is none
  FeedStatus status_;
  EventApplier applier_;
  EventSequence sequence_;

  std::optional<zeromq::Socket> monitor_;
  std::optional<zeromq::Socket> live_;  // closes before its monitor
  bool connected_ = false;
  TimePoint connect_at_;
  std::optional<Replay> replay_;
  std::optional<zeromq::Message> after_gap_;
};

}  // namespace warmroute
