#include "proxy/dispatcher.h"

#include <gtest/gtest.h>

#include <deque>

#include "fleet/fleet.h"
#include "lib/http/server.h"
#include "proxy/proxy.h"
#include "proxy/reply_capture.h"
#include "proxy/routing.h"
#include "support/run_on_loop.h"

namespace warmroute {
namespace {

constexpr std::string_view kAnswer =
    R"({"choices":[{"text":"Hi","finish_reason":"stop"}],"usage":{"prompt_tokens":3}})";

// Answers every request alike.
struct FakeServer {
  FakeServer() { server.accept_from(listener); }

  Task<> answer(http::Exchange& exchange) {
    auto request = co_await exchange.read_body();
    bodies.emplace_back(request->view());
    if (status == 0) co_return exchange.abort(true);
    http::Response response{status, body};
    response.headers.add("Retry-After", "7");
    co_await exchange.respond(std::move(response));
  }
  std::string url() const { return "http://127.0.0.1:" + std::to_string(listener.port()); }

  int status = 200;  // 0 resets the connection
  std::string body{kAnswer};
  std::vector<std::string> bodies;
  http::Listener listener = http::Listener::open("127.0.0.1", 0).value();
  http::Server server{{}, [this](http::Exchange& exchange) { return answer(exchange); }};
};

// A router with round robin over three engines, each of which has the model and an adapter.
struct Bench {
  explicit Bench(ProxySettings settings) : dispatcher(std::move(settings), placer, traffic) {
    Membership membership{.aliases = {{"nickname", "m"}}};
    for (const FakeServer& engine : engines) {
      membership.engines.push_back(
          {.url = engine.url(), .models = {{.name = "m"}, {.name = "sql", .parent = "m"}}});
    }
    fleet.observe([this](const SharedSnapshot& snapshot) { routing.follow(snapshot); });
    fleet.set_membership(std::move(membership));
  }

  Task<Outcome> ask(std::string model = "m") {
    const std::string body = R"({"model":")" + model + R"(","prompt":"Hello"})";
    Cancellation never;
    co_return co_await proxy.serve_own(loop, {*find_route("/v1/completions"), body, "id"},
                                       reply.emplace(1 << 20), never);
  }
  void answer_all(int status) {
    for (FakeServer& engine : engines) engine.status = status;
  }
  size_t attempts() const {
    size_t count = 0;
    for (const FakeServer& engine : engines) count += engine.bodies.size();
    return count;
  }
  EngineHealth& health(size_t engine) const {
    return fleet.snapshot()->members[engine].engine->health;
  }

  std::deque<FakeServer> engines{3};
  http::Resolver resolver;
  http::Client client{resolver};
  WorkerPool workers{"test", 1, 8};
  Fleet fleet;
  Traffic traffic{std::chrono::seconds(60)};
  Tokenizers tokenizers{{}, "", client};
  KvIndex kv_index;
  Routing routing{traffic, *find_policy("roundrobin"), {}, {}};
  Placer placer{tokenizers, kv_index};
  Dispatcher dispatcher;
  Proxy proxy{dispatcher, workers, {}, {}};
  LoopContext loop{http::Client(resolver), routing.tables(), traffic};
  std::optional<ReplyCapture> reply;
};

template <class Body>
void with_bench(Body body, ProxySettings settings = {}) {
  run_on_loop([&]() -> Task<> {
    Bench bench(settings);
    co_await body(bench);
    for (FakeServer& engine : bench.engines) co_await engine.server.stop(Clock::now());
  });
}

TEST(Dispatcher, TheOutcomeTellsWhoAnsweredAndWhatItUsed) {
  with_bench([](Bench& bench) -> Task<> {
    const Outcome outcome = co_await bench.ask("nickname");
    EXPECT_TRUE(outcome.was_served());
    EXPECT_EQ(outcome.status, 200);
    EXPECT_EQ(outcome.policy, "roundrobin");
    EXPECT_EQ(outcome.usage.prompt_tokens, 3U);
    EXPECT_EQ(bench.reply->headers().find("x-warmroute-engine"), outcome.engine->id);
    EXPECT_EQ(bench.reply->body(), kAnswer);
    EXPECT_EQ(outcome.engine->own_in_flight(), 0U);
  });
}

TEST(Dispatcher, ARefusalOfItsOwnIsNotRelayed) {
  with_bench([](Bench& bench) -> Task<> {
    const Outcome outcome = co_await bench.ask("absent");
    EXPECT_EQ(outcome.status, 404);
    EXPECT_EQ(outcome.verdict, Verdict::client_fault);
    EXPECT_FALSE(outcome.relayed || outcome.model_is_known);
    EXPECT_EQ(bench.attempts(), 0U);
  });
}

TEST(Dispatcher, TheVerdictDecidesHowManyEnginesAreTried) {
  struct Case {
    int status;
    std::optional<uint32_t> failover_attempts;
    Verdict verdict;
    size_t attempts;
  };
  for (const Case& test : std::vector<Case>{{400, {}, Verdict::client_fault, 1},
                                            {404, {}, Verdict::client_fault, 1},
                                            {500, {}, Verdict::engine_fault, 2},
                                            {0, {}, Verdict::engine_fault, 2},
                                            {500, 0, Verdict::engine_fault, 1},
                                            {500, 9, Verdict::engine_fault, 3},
                                            {429, 0, Verdict::busy, 3},
                                            {503, 0, Verdict::busy, 3}}) {
    auto body = [&](Bench& bench) -> Task<> {
      bench.answer_all(test.status);
      const Outcome outcome = co_await bench.ask();
      EXPECT_EQ(outcome.verdict, test.verdict) << test.status;
      EXPECT_EQ(bench.attempts(), test.attempts) << test.status;
      EXPECT_EQ(outcome.relayed, test.status != 0);
      EXPECT_EQ(outcome.status, test.status == 0 ? 502 : test.status);
      EXPECT_EQ(outcome.retry_after, std::chrono::seconds(test.status == 0 ? 0 : 7));
    };
    with_bench(body, {.failover_attempts = test.failover_attempts});
  }
}

TEST(Dispatcher, AFaultCountsAgainstAnEngineOnceAnotherHasServedTheRequest) {
  with_bench([](Bench& bench) -> Task<> {
    bench.answer_all(500);
    for (int i = 0; i < 12; ++i) co_await bench.ask();
    for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(bench.health(i).is_available());

    bench.answer_all(200);
    bench.engines[0].status = 500;
    for (int i = 0; i < 12; ++i) EXPECT_TRUE((co_await bench.ask(i % 2 ? "m" : "sql")).succeeded());
    EXPECT_EQ(bench.health(0).ejection().value_or(EngineHealth::Ejection()).cause,
              "its requests keep failing (status 500)");
  });
}

TEST(Dispatcher, AnAdapterSharesThePoolOfItsBaseModel) {
  with_bench([](Bench& bench) -> Task<> {
    const RoutingTable& table = *bench.loop.routing();
    EXPECT_EQ(table.pools.size(), 1U);
    EXPECT_EQ(table.find("sql")->pool, table.find("m")->pool);
    EXPECT_TRUE((co_await bench.ask("sql")).succeeded());
  });
}

TEST(Dispatcher, AProviderIsATargetWithItsOwnNumberOfRetries) {
  with_bench([](Bench& bench) -> Task<> {
    FakeServer& cloud = bench.engines[2];
    Provider provider{
        .name = "cloud", .base_url = cloud.url(), .origin = Url::parse(cloud.url()).value()};
    provider.origin.target.clear();
    provider.max_retries = 2;
    provider.models = {{"big", {"smart"}}};
    bench.routing.add_provider(std::move(provider));

    cloud.status = 0;
    EXPECT_EQ((co_await bench.ask("smart")).status, 502);
    EXPECT_EQ(cloud.bodies, std::vector<std::string>(3, R"({"model":"big","prompt":"Hello"})"));
    cloud.status = 500;
    const Outcome outcome = co_await bench.ask("big");
    EXPECT_TRUE(outcome.relayed && outcome.status == 500 && !outcome.engine);
    EXPECT_EQ(bench.attempts(), 4U);
  });
}

}  // namespace
}  // namespace warmroute
