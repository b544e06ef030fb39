// KvFeeds against real ZeroMQ sockets that do what a healthy engine never would.

#include <gtest/gtest.h>
#include <zmq.h>

#include <functional>
#include <thread>

#include "engines/kv_feeds.h"
#include "lib/msgpack/writer.h"
#include "lib/zmq/reactor.h"
#include "support/indexed_fleet.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;
using Frames = std::vector<std::string>;

constexpr uint64_t kEnd = ~uint64_t{0};

bool eventually(const std::function<bool()>& condition) {
  for (TimePoint deadline = Clock::now() + 30s; Clock::now() < deadline;) {
    if (condition()) return true;
    std::this_thread::sleep_for(1ms);
  }
  return false;
}

// Bound to a free port of the loopback address.
class Peer {
 public:
  explicit Peer(int type) : context_(zmq_ctx_new()), socket_(zmq_socket(context_, type)) {
    int timeout_ms = 30'000;
    int linger = 0;
    zmq_setsockopt(socket_, ZMQ_RCVTIMEO, &timeout_ms, sizeof timeout_ms);
    zmq_setsockopt(socket_, ZMQ_LINGER, &linger, sizeof linger);
    // Otherwise a subscriber that returns before its old connection is gone is not announced.
    int verbose = 1;
    if (type == ZMQ_XPUB) zmq_setsockopt(socket_, ZMQ_XPUB_VERBOSE, &verbose, sizeof verbose);
    zmq_bind(socket_, "tcp://127.0.0.1:0");
    char endpoint[64] = {};
    size_t length = sizeof endpoint;
    zmq_getsockopt(socket_, ZMQ_LAST_ENDPOINT, endpoint, &length);
    port = std::string(endpoint).substr(std::string(endpoint).rfind(':') + 1);
  }
  ~Peer() {
    zmq_close(socket_);
    zmq_ctx_term(context_);
  }

  void send(const Frames& frames) {
    for (const std::string& frame : frames) {
      zmq_send(socket_, frame.data(), frame.size(), &frame == &frames.back() ? 0 : ZMQ_SNDMORE);
    }
  }

  Frames receive() {
    Frames frames;
    for (int more = 1; more != 0;) {
      char bytes[64];
      size_t length = sizeof more;
      frames.emplace_back(bytes, std::max(zmq_recv(socket_, bytes, sizeof bytes, 0), 0));
      zmq_getsockopt(socket_, ZMQ_RCVMORE, &more, &length);
    }
    return frames;
  }

  std::string port;

 private:
  void* context_;
  void* socket_;
};

std::string sequence_frame(uint64_t sequence) {
  std::string bytes(8, '\0');
  for (size_t i = 0; i < 8; ++i) bytes[7 - i] = static_cast<char>(sequence >> (i * 8));
  return bytes;
}

// Stores the one-token prompt `token`.
std::string batch(uint64_t token) {
  msgpack::Writer out;
  out.array(2).real(1).array(1).array(5).text("BlockStored").array(1).unsigned_integer(token);
  return out.nil().array(1).unsigned_integer(token).integer(1).take();
}

struct Subscribed : testing::Test {
  void start(bool with_replay) {
    std::vector<EngineSpec> specs = engine_specs(1);
    specs[0].kv_events_address =
        "tcp://127.0.0.1:" + publisher.port + (with_replay ? "/" + replayer.port : "");
    kv.fleet.set_membership({specs});
    feeds.follow(kv.fleet.snapshot());
    ASSERT_TRUE(feeds.start({.tokens = true}, ""));
    await_subscriber();
  }

  void await_subscriber() {
    for (Frames frames; frames != Frames{"\x01"};) {
      frames = publisher.receive();
      ASSERT_NE(frames, Frames{""});
    }
  }

  void publish(uint64_t sequence, uint64_t token) {
    publisher.send({"topic", sequence_frame(sequence), batch(token)});
  }

  // The token of each replayed batch is its number.
  void answer_replay(uint64_t asked, const std::vector<uint64_t>& sequences,
                     bool has_topic = true) {
    Frames request = replayer.receive();
    ASSERT_EQ(request.back(), sequence_frame(asked));
    for (uint64_t sequence : sequences) {
      Frames item = {request[0], "", sequence_frame(sequence),
                     sequence == kEnd ? "" : batch(sequence)};
      if (has_topic) item.insert(item.begin() + 2, "");
      replayer.send(item);
    }
  }

  bool comes_to_hold(const TokenList& wanted) {
    return eventually([&] {
      TokenList held;
      for (uint32_t token = 0; token < 20; ++token) {
        if (kv.matched({token})[0] > 0) held.push_back(token);
      }
      return held == wanted;
    });
  }

  bool comes_to_count(uint64_t FeedStatus::* counter, uint64_t wanted) {
    return eventually(
        [&] { return !feeds.status().empty() && feeds.status()[0].*counter == wanted; });
  }

  Peer publisher{ZMQ_XPUB};
  Peer replayer{ZMQ_ROUTER};
  IndexedFleet kv{{}};
  KvFeeds feeds{*kv.index, {}};
};

TEST_F(Subscribed, ReplaysOnJoiningAndAfterAGapAndAppliesNothingTwice) {
  start(true);
  answer_replay(0, {0, 1, kEnd}, false);
  ASSERT_TRUE(comes_to_hold({0, 1}));
  publish(1, 1);
  publish(4, 4);
  publish(5, 5);
  answer_replay(2, {2, 3, 4, kEnd});
  EXPECT_TRUE(comes_to_hold({0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(comes_to_count(&FeedStatus::batches, 6));
  EXPECT_EQ(feeds.status()[0].resets, 0);
}

TEST_F(Subscribed, AsksAgainForWhatAReplayDropped) {
  start(true);
  answer_replay(0, {0, 1, 5});
  answer_replay(2, {2, 3, kEnd});
  EXPECT_TRUE(comes_to_hold({0, 1, 2, 3}));
}

TEST_F(Subscribed, ForgetsTheEngineWhenHistoryIsLost) {
  start(true);
  answer_replay(0, {0, kEnd});
  ASSERT_TRUE(comes_to_hold({0}));
  publish(8, 8);
  answer_replay(1, {7, 8, kEnd});
  EXPECT_TRUE(comes_to_hold({7, 8}));
}

TEST_F(Subscribed, GoesOnWhenNobodyAnswersAReplay) {
  start(true);
  publish(0, 0);
  publish(2, 2);
  publish(3, 3);
  EXPECT_TRUE(comes_to_hold({2, 3}));
}

TEST_F(Subscribed, ASequenceThatFallsBackIsARestartEvenAfterAReplay) {
  start(true);
  answer_replay(0, {0, 1, kEnd});
  ASSERT_TRUE(comes_to_hold({0, 1}));
  publish(0, 10);
  EXPECT_TRUE(comes_to_hold({10}));
}

TEST_F(Subscribed, WithoutReplayItJoinsLateAndForgetsAfterAGap) {
  start(false);
  publish(5, 5);
  publish(6, 6);
  ASSERT_TRUE(comes_to_hold({5, 6}));
  publish(9, 9);
  EXPECT_TRUE(comes_to_hold({9}));
  EXPECT_TRUE(comes_to_count(&FeedStatus::gaps, 1));
}

TEST_F(Subscribed, CountsAndSkipsMalformedFrames) {
  start(false);
  publish(0, 0);
  publisher.send({"alone"});
  publisher.send({"topic", "short", batch(7)});
  publisher.send({"topic", sequence_frame(1), "\xC1"});
  publish(2, 2);
  EXPECT_TRUE(comes_to_hold({0, 2}));
  EXPECT_TRUE(comes_to_count(&FeedStatus::malformed, 3));
}

TEST_F(Subscribed, ReconnectsAfterAnOversizedFrame) {
  start(false);
  publish(0, 0);
  ASSERT_TRUE(comes_to_hold({0}));
  publisher.send({"topic", sequence_frame(1), std::string(zeromq::kMaxFrameBytes + 1, 'x')});
  await_subscriber();
  publish(2, 2);
  EXPECT_TRUE(comes_to_hold({2}));
}

TEST(ControllerPort, ATakenPortStopsOnlyARouterThatAskedForLmcache) {
  Peer taken(ZMQ_PULL);
  IndexedFleet kv({});
  KvSettings settings;
  settings.lmcache.controller_port = std::stoi(taken.port);
  EXPECT_TRUE(KvFeeds(*kv.index, settings).start({true, true}, "127.0.0.1"));
  settings.lmcache.asked_for = true;
  EXPECT_TRUE(KvFeeds(*kv.index, settings).start({.tokens = false}, "127.0.0.1"));
  EXPECT_EQ(KvFeeds(*kv.index, settings).start({.tokens = true}, "localhost").error(),
            "The LMCache controller cannot listen on tcp://127.0.0.1:" + taken.port +
                " (--lmcache-controller-port): Address already in use");
}

}  // namespace
}  // namespace warmroute
