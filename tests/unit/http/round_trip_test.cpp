#include <gtest/gtest.h>

#include <set>

#include "lib/http/client.h"
#include "lib/http/server.h"
#include "support/run_on_loop.h"

namespace warmroute::http {
namespace {

using namespace std::chrono_literals;

// Runs `body(client, url)` against a server with `handler`.
template <class Body>
void with_server(Handler handler, Body body, ServerLimits limits = {}) {
  run_on_loop([&]() -> Task<> {
    Listener listener = Listener::open("127.0.0.1", 0).value();
    Server server(limits, handler);
    server.accept_from(listener);
    Resolver resolver;
    Client client(resolver);
    co_await body(client, "http://localhost:" + std::to_string(listener.port()));
    co_await server.stop(Clock::now());
  });
}

Task<> echo(Exchange& exchange) {
  auto body = co_await exchange.read_body();
  if (!body) {
    co_await exchange.respond(refusal_for(body.error()));
    co_return;
  }
  exchange.start_reply(200, Headers().add("Peer", exchange.peer_address()), std::nullopt);
  co_await exchange.finish(body->view());
}

TEST(RoundTrip, BodiesOfAnySizeShareOneConnection) {
  with_server(echo, [](Client& client, std::string url) -> Task<> {
    std::set<std::string> peers;
    for (size_t size : {0, 1, 8192, 65536, 9'000'001}) {
      std::string body(size, ' ');
      for (size_t i = 0; i < size; i += 97) body[i] = static_cast<char>(i);
      auto reply =
          co_await client.fetch({.method = "POST", .url = url, .body = body, .timeout = 60s});
      EXPECT_TRUE(reply.value().body == body) << size;
      peers.emplace(*reply->head.find("peer"));
    }
    EXPECT_EQ(peers.size(), 1U);
  });
}

TEST(RoundTrip, AReplyThatComesBeforeTheBodyIsSentIsRead) {
  auto body = [](Client& client, std::string url) -> Task<> {
    auto reply =
        co_await client.fetch({.method = "POST", .url = url, .body = std::string(32 << 20, 'x')});
    EXPECT_EQ(reply.value().head.status, 413);
  };
  with_server(echo, body, {.max_body_bytes = 10});
}

TEST(RoundTrip, TheReplyToHeadHasNoBody) {
  with_server(echo, [](Client& client, std::string url) -> Task<> {
    EXPECT_EQ((co_await client.fetch({.method = "HEAD", .url = url})).value().body, "");
  });
}

TEST(RoundTrip, AnUnfinishedReplyIsAnError) {
  auto half = [](Exchange& exchange) -> Task<> {
    exchange.start_reply(200, {}, std::nullopt);
    co_await exchange.write("half");
  };
  with_server(half, [](Client& client, std::string url) -> Task<> {
    EXPECT_EQ((co_await client.fetch({.url = url})).error().fault, Fault::disconnected);
  });
}

TEST(RoundTrip, TheHandlerLearnsThatItsClientLeft) {
  Cancellation noticed;
  auto silent = [&](Exchange& exchange) -> Task<> {
    exchange.start_reply(200, {}, std::nullopt);
    co_await exchange.write("");
    co_await sleep_for(1h, &exchange.cancellation());
    noticed.cancel();
  };
  with_server(silent, [&](Client& client, std::string url) -> Task<> {
    EXPECT_TRUE(co_await client.open({.url = url}));
    EXPECT_FALSE(co_await sleep_for(30s, &noticed));
  });
}

TEST(RoundTrip, AHandlerThatThrowsGives500) {
  auto throws = [](Exchange&) -> Task<> {
    co_await yield_to_loop();
    throw std::runtime_error("on purpose");
  };
  with_server(throws, [](Client& client, std::string url) -> Task<> {
    EXPECT_EQ((co_await client.fetch({.url = url})).value().head.status, 500);
  });
}

}  // namespace
}  // namespace warmroute::http
