#include <gtest/gtest.h>

#include <condition_variable>
#include <map>
#include <thread>

#include "placement/queue/scheduler.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

// Sends a request to an engine that has none, but not before `opens_at`. A request's handicap is a
// second for each of its tokens.
class OneAtATime : public Policy {
 public:
  explicit OneAtATime(TimePoint opens_at = {}) : opens_at_(opens_at) {}

  Decision choose(const RequestFacts&, const Candidates&, TimePoint) override { return {}; }
  Decision choose_or_hold(const RequestFacts&, const Candidates& candidates, Duration,
                          TimePoint now) override {
    if (now < opens_at_) return {.kind = Decision::Kind::hold, .review_at = opens_at_};
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (candidates[i].engine->in_flight() == 0) return {.engine = i};
    }
    return {.kind = Decision::Kind::hold};
  }
  Duration handicap(const RequestFacts& facts, const Candidates&, Duration) override {
    return std::chrono::seconds(facts.prompt_tokens);
  }
  std::unique_ptr<Flight> follow(const RequestFacts&, const Engine&, TimePoint) override {
    return std::make_unique<Flight>();
  }

 private:
  TimePoint opens_at_;
};

Candidate engine_in(EngineSlot slot) {
  return {std::make_shared<Engine>("http://engine" + std::to_string(slot), "id", slot)};
}

SharedCandidates fleet_of(std::vector<Candidate> list) {
  return std::make_shared<Candidates>(std::move(list));
}

class Queue : public testing::Test {
 protected:
  // Starts a scheduler whose one engine is busy.
  void start(const QueueSettings& settings = {}) {
    scheduler = std::make_shared<Scheduler>(std::make_unique<OneAtATime>(), settings, level);
    running = *scheduler->place(std::make_shared<RequestFacts>(), fleet, now);
  }

  // Nothing if the request is held.
  std::optional<Placement> arrive(char name, const RequestFacts& facts = {}) {
    auto admission = scheduler->admit(std::make_shared<RequestFacts>(facts), fleet, now);
    if (auto* placement = std::get_if<Placement>(&admission)) return std::move(*placement);
    Ticket& ticket = tickets.emplace(name, std::get<Ticket>(std::move(admission))).first->second;
    ticket.on_wake([this, name] { woken += name; });
    return poll(name);
  }

  std::optional<Placement> poll(char name) { return tickets.at(name).poll(fleet, now); }

  // Ends the running request, and gives the name of the one that takes its place.
  char next_served() {
    running.answer.finish({}, now);
    for (auto& [name, ticket] : tickets) {
      if (auto placement = ticket.poll(fleet, now)) {
        running = std::move(placement->value());
        return tickets.extract(name).key();
      }
    }
    return '-';
  }

  TimePoint now = TimePoint(1h);
  Candidate first = engine_in(0);
  SharedCandidates fleet = fleet_of({first});
  std::shared_ptr<QueueLevel> level = std::make_shared<QueueLevel>();
  std::shared_ptr<Scheduler> scheduler;
  std::string woken;
  Plan running;
  std::map<char, Ticket> tickets;
};

TEST_F(Queue, WakesTheNextRequestWhenAnEngineHasRoom) {
  start();
  EXPECT_FALSE(arrive('a', {.body_bytes = 10}));
  EXPECT_EQ(level->requests, 1);
  EXPECT_EQ(level->bytes, 10);
  running.answer.finish({}, now);
  EXPECT_EQ(woken, "a");
  EXPECT_EQ(first.engine->in_flight(), 1);
  EXPECT_EQ(level->requests + level->bytes, 0);
}

TEST_F(Queue, OrdersByPriorityThenByArrivalPlusHandicap) {
  start();
  arrive('a', {.prompt_tokens = 10});
  arrive('b', {.prompt_tokens = 1});
  now += 20s;
  arrive('c', {.prompt_tokens = 1});
  arrive('d', {.priority = -1, .prompt_tokens = 50});
  EXPECT_EQ((std::string{next_served(), next_served(), next_served(), next_served()}), "dbac");
}

TEST_F(Queue, ARequestThatHasUsedHalfItsTimeGoesBeforeUrgentOnes) {
  start({.max_wait = 10s});
  arrive('a', {.priority = 9});
  now += 5s;
  arrive('b', {.priority = -9});
  poll('a');
  EXPECT_EQ(next_served(), 'a');
}

TEST_F(Queue, RefusesPastItsCountAndItsBytes) {
  start({.max_requests = 2, .max_bytes = 100});
  EXPECT_FALSE(arrive('a', {.body_bytes = 60}));
  EXPECT_EQ(arrive('b', {.body_bytes = 41})->error(), Refusal::queue_full);
  EXPECT_FALSE(arrive('c', {.body_bytes = 40}));
  EXPECT_EQ(arrive('d')->error(), Refusal::queue_full);
  EXPECT_EQ(scheduler->retry_after(now + 2500ms), 3s);
}

TEST_F(Queue, AnUrgentRequestTakesThePlaceOfTheLeastUrgent) {
  start({.max_requests = 1, .max_bytes = 100});
  arrive('a');
  EXPECT_EQ(arrive('b', {.body_bytes = 101, .priority = -1})->error(), Refusal::queue_full);
  EXPECT_FALSE(poll('a'));
  EXPECT_FALSE(arrive('c', {.priority = -1}));
  EXPECT_EQ(poll('a')->error(), Refusal::queue_full);
}

TEST_F(Queue, RefusesARequestThatHasWaitedTooLong) {
  start({.max_wait = 3s});
  const TimePoint arrival = now;
  std::optional<Placement> outcome = arrive('a');
  for (; !outcome; outcome = poll('a')) now = tickets.at('a').next_poll();
  EXPECT_EQ(outcome->error(), Refusal::queue_timeout);
  EXPECT_EQ(now - arrival, 3s);
}

TEST_F(Queue, ACountOfZeroHoldsNothing) {
  start({.max_requests = 0});
  EXPECT_TRUE(arrive('a')->has_value());
}

TEST_F(Queue, ARequestThatLeavesGivesUpItsPlaceAndAnyEngineItWasGiven) {
  start();
  for (char name : {'a', 'b', 'c'}) arrive(name);
  tickets.erase('a');
  running.answer.finish({}, now);
  tickets.erase('b');
  EXPECT_TRUE(poll('c')->has_value());
  EXPECT_EQ(first.engine->in_flight(), 0);
}

TEST_F(Queue, AHeldRequestTakesAnEngineThatJoins) {
  start();
  arrive('a');
  fleet = fleet_of({first, engine_in(1)});
  EXPECT_EQ(poll('a')->value().answer.engine().slot, 1);
}

TEST_F(Queue, AHeldRequestIsNotSentToAnEngineThatHasLeft) {
  start();
  arrive('a');
  arrive('b');
  running.answer.finish({}, now);
  fleet = fleet_of({});
  EXPECT_EQ(poll('b')->error(), Refusal::no_engine);
  fleet = fleet_of({engine_in(1)});
  EXPECT_EQ(poll('a')->value().answer.engine().slot, 1);
  EXPECT_EQ(first.engine->in_flight(), 0);
}

TEST_F(Queue, AReplacedSchedulerServesItsRequestsAndSharesItsBounds) {
  start({.max_requests = 1});
  arrive('a');
  scheduler = std::make_shared<Scheduler>(std::make_unique<OneAtATime>(),
                                          QueueSettings{.max_requests = 1}, level);
  EXPECT_EQ(arrive('b')->error(), Refusal::queue_full);
  EXPECT_EQ(next_served(), 'a');
}

TEST_F(Queue, AnotherRequestKeepsTheTimeWhenItsKeeperLeaves) {
  const TimePoint opens_at = now + 10ms;
  scheduler = std::make_shared<Scheduler>(std::make_unique<OneAtATime>(opens_at));
  arrive('a');
  arrive('b');
  EXPECT_EQ(tickets.at('a').next_poll(), opens_at);
  tickets.erase('a');
  EXPECT_EQ(woken, "b");
  EXPECT_FALSE(poll('b'));
  now = tickets.at('b').next_poll();
  EXPECT_EQ(now, opens_at);
  EXPECT_TRUE(poll('b')->has_value());
}

// Time stands still, so a lost wake would leave a thread waiting.
TEST_F(Queue, ThreadsTakeTurnsAndNoWakeIsLost) {
  scheduler = std::make_shared<Scheduler>(std::make_unique<OneAtATime>());
  std::atomic<int> served_alone = 0;
  auto serve_one = [&] {
    std::mutex mutex;
    std::condition_variable alarm;
    bool rung = false;
    auto admission = scheduler->admit(std::make_shared<RequestFacts>(), fleet, now);
    std::optional<Placement> outcome;
    if (auto* ticket = std::get_if<Ticket>(&admission)) {
      ticket->on_wake([&] {
        std::lock_guard lock(mutex);
        rung = true;
        alarm.notify_one();
      });
      while (!(outcome = ticket->poll(fleet, now))) {
        std::unique_lock lock(mutex);
        ASSERT_TRUE(alarm.wait_for(lock, 60s, [&] { return std::exchange(rung, false); }));
      }
    }
    served_alone += first.engine->in_flight() == 1;
  };
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 200; ++i) serve_one();
      });
    }
  }
  EXPECT_EQ(served_alone, 800);
  EXPECT_EQ(level->requests, 0);
}

}  // namespace
}  // namespace warmroute
