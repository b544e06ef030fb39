#include <gtest/gtest.h>

#include <condition_variable>
#include <map>
#include <set>
#include <thread>

#include "placement/queue/scheduler.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

// An engine has room if it has no request, but not before `opens_at`. A request's handicap comes to
// a second for each of its tokens.
class OneAtATime : public Policy {
 public:
  static inline size_t choices = 0;

  explicit OneAtATime(TimePoint opens_at = {}) : opens_at_(opens_at) {}

  Decision choose(const Query& query) const override {
    ++choices;
    if (query.now < opens_at_) return {.room_at = opens_at_};
    for (size_t i = 0; i < query.candidates.size(); ++i) {
      if (query.candidates[i].engine->in_flight() == 0) return {.engine = i};
    }
    return {.room_at = kNever};
  }
  Demand demand(const Query& query) const override {
    return {.handicap_s = static_cast<double>(query.facts.prompt_tokens)};
  }
  std::unique_ptr<Flight> commit(const Query&, const Decision&) override {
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

RequestFacts of_tenant(uint64_t id, double weight = 1, int64_t priority = 0) {
  return {.priority = priority, .tenant = {id, weight}, .prompt_tokens = 10};
}

TEST_F(Queue, ATenantIsNextInTurnHoweverLongAnotherHasWaited) {
  start();
  for (char name : std::string("abcdefghij")) arrive(name, of_tenant(1));
  now += 100s;
  for (auto& [name, ticket] : tickets) ticket.poll(fleet, now);
  arrive('x', of_tenant(2));
  arrive('y', of_tenant(2));
  EXPECT_EQ((std::string{next_served(), next_served(), next_served()}), "xya");
}

TEST_F(Queue, TenantsShareWorkByWeightAndAnIdleOnesShareGoesToTheOthers) {
  start();
  for (char name = 'a'; name <= 'z'; ++name) arrive(name, of_tenant(1, 3));
  for (char name = 'A'; name <= 'Z'; ++name) arrive(name, of_tenant(2, 1));
  auto served_of_first = [this](int count) {
    int served = 0;
    while (count-- > 0) served += next_served() >= 'a' ? 1 : 0;
    return served;
  };
  served_of_first(8);
  EXPECT_EQ(served_of_first(20), 15);
  served_of_first(24);
  EXPECT_TRUE(tickets.empty());
}

TEST_F(Queue, WorkIsCorrectedByWhatARequestTook) {
  start();
  for (char name : std::string("abc")) arrive(name, of_tenant(1));
  for (char name : std::string("uvwxyz")) arrive(name, of_tenant(2));
  ASSERT_EQ(next_served(), 'u');
  running.answer.finish({.prompt_tokens = 10, .output_tokens = 1000}, now);
  next_served();
  EXPECT_EQ((std::string{next_served(), next_served()}), "bc");
}

TEST_F(Queue, PriorityGoesBeforeTurns) {
  start();
  arrive('a', of_tenant(1, 1, -1));
  arrive('b', of_tenant(1, 1, -1));
  arrive('x', of_tenant(2));
  EXPECT_EQ((std::string{next_served(), next_served(), next_served()}), "abx");
}

TEST_F(Queue, NoTenantIsPushedBelowItsShareOfTheQueue) {
  start({.max_requests = 12});
  for (char name = 'a'; name < 'a' + 12; ++name) arrive(name, of_tenant(1));
  int refused = 0;
  for (char name = 'A'; name < 'A' + 9; ++name)
    refused += arrive(name, of_tenant(2, 1, -1)) ? 1 : 0;
  EXPECT_EQ(refused, 3);
  for (char name = 'a'; name < 'a' + 12; ++name) EXPECT_EQ(poll(name).has_value(), name >= 'a' + 6);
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

TEST_F(Queue, ARequestPollsWhenItsEngineIsExpectedToHaveRoom) {
  const TimePoint opens_at = now + 10ms;
  scheduler = std::make_shared<Scheduler>(std::make_unique<OneAtATime>(opens_at));
  arrive('a');
  arrive('b');
  tickets.erase('a');
  now = tickets.at('b').next_poll();
  EXPECT_EQ(now, opens_at);
  EXPECT_TRUE(poll('b')->has_value());
}

TEST_F(Queue, RequestsThatArriveTogetherKeepTheirOrderAndDoNotWakeEachOther) {
  start({.front_size = 2});
  for (char name : {'a', 'b', 'c', 'd'}) arrive(name);
  for (char name : {'b', 'a', 'c', 'a'}) poll(name);
  EXPECT_EQ(woken, "");
  EXPECT_EQ((std::string{next_served(), next_served(), next_served(), next_served()}), "abcd");
}

// As when one adapter's engines are full and another's are not.
TEST_F(Queue, ARequestIsNotBlockedByThoseThatWaitForOtherEngines) {
  start({.front_size = 1});
  for (char name : {'a', 'b', 'c'}) arrive(name);
  fleet = fleet_of({engine_in(1)});
  Placement other = *arrive('d');
  EXPECT_FALSE(arrive('e'));
  other->answer.finish({}, now);
  EXPECT_EQ(woken, "e");
}

// Fills a queue at once, serves a request every 10 ms, and polls each ticket when it asks.
double choices_per_request(size_t length) {
  const SharedCandidates fleet = fleet_of({engine_in(0)});
  const auto scheduler = std::make_shared<Scheduler>(std::make_unique<OneAtATime>());
  TimePoint now(1h);
  Plan running = *scheduler->place(std::make_shared<RequestFacts>(), fleet, now);
  std::set<std::pair<TimePoint, size_t>> polls;
  std::vector<TimePoint> due(length);
  auto poll_at = [&](size_t request, TimePoint time) {
    polls.erase({std::exchange(due[request], time), request});
    if (time != kNever) polls.emplace(time, request);
  };
  OneAtATime::choices = 0;
  std::map<size_t, Ticket> tickets;
  for (size_t request = 0; request < length; ++request) {
    auto ticket = std::get<Ticket>(scheduler->admit(std::make_shared<RequestFacts>(), fleet, now));
    ticket.on_wake([&, request] { poll_at(request, now); });
    tickets.emplace(request, std::move(ticket));
    poll_at(request, now);
  }
  for (TimePoint ends_at = now + 10ms; !polls.empty();) {
    const auto [time, request] = *polls.begin();
    now = std::min(time, ends_at);
    const size_t before = OneAtATime::choices;
    if (now == ends_at) {
      running.answer.finish({}, now);
      ends_at += 10ms;
    } else if (auto placement = tickets.at(request).poll(fleet, now)) {
      running = std::move(placement->value());
      poll_at(request, kNever);
      tickets.erase(request);
    } else {
      poll_at(request, tickets.at(request).next_poll());
    }
    EXPECT_LE(OneAtATime::choices - before, QueueSettings().front_size + 1);
  }
  return static_cast<double>(OneAtATime::choices) / static_cast<double>(length);
}

TEST(QueueCost, ALongQueueAsksThePolicyNoMoreOftenForEachRequestThanAShortOne) {
  const double in_long_queue = choices_per_request(4096);
  EXPECT_LE(in_long_queue, choices_per_request(128));
  EXPECT_LT(in_long_queue, 20);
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
