// Engines that answer at once and cost next to nothing, so that a router is all there is to
// measure.
#include <csignal>
#include <cstdio>
#include <list>

#include "lib/flags/command_line.h"
#include "lib/http/server.h"

namespace warmroute {
namespace {

constexpr std::string_view kModels =
    R"({"object":"list","data":[{"id":"m","object":"model","created":1,"owned_by":"vllm",)"
    R"("root":"m","parent":null,"max_model_len":131072}]})";
constexpr std::string_view kAnswer =
    R"({"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,)"
    R"("message":{"role":"assistant","content":"It depends on which engine holds the prefix, and on )"
    R"(how busy that engine is.","tool_calls":[]},"logprobs":null,"finish_reason":"stop"}],)"
    R"("usage":{"prompt_tokens":250,"total_tokens":268,"completion_tokens":18}})";
constexpr std::string_view kEvent =
    R"(data: {"id":"chatcmpl-8d3f1c0b5a7e4f2d9c6b1a0e3d5f7a9c","object":"chat.completion.chunk",)"
    R"("created":1760000000,"model":"m","choices":[{"index":0,"delta":{"content":" token"},)"
    R"("logprobs":null,"finish_reason":null,"token_ids":null}]})"
    "\n\n";
struct Pace {
  Duration interval{};  // between events. With 0, nothing streams
  size_t events = 6000;
  size_t events_per_write = 1;
};

Task<> stream(http::Exchange& exchange, Pace pace) {
  exchange.start_reply(200, http::Headers().add("Content-Type", "text/event-stream"), std::nullopt);
  std::string events;
  for (size_t i = 0; i < pace.events_per_write; ++i) events += kEvent;
  const TimePoint start = Clock::now();
  for (size_t sent = 0; sent < pace.events; sent += pace.events_per_write) {
    const TimePoint due = start + pace.interval * static_cast<int64_t>(sent);
    if (!co_await sleep_until(due, &exchange.cancellation())) co_return;
    if (!co_await exchange.write(events)) co_return;
  }
  co_await exchange.finish("data: [DONE]\n\n");
}

Task<> answer(http::Exchange& exchange, Pace pace) {
  if (!co_await exchange.read_body()) co_return;
  const std::string_view path = exchange.head().path;
  http::Response response{404, "{}"};
  if (path == "/v1/chat/completions" || path == "/v1/completions") {
    if (pace.interval > Duration::zero()) co_return co_await stream(exchange, pace);
    response = {200, std::string(kAnswer)};
  } else if (path == "/v1/models") {
    response = {200, std::string(kModels)};
  } else if (path == "/version") {
    response = {200, R"({"version":"0.32.0"})"};
  } else if (path == "/health" || path == "/metrics") {
    response = {200, "", "text/plain"};
  }
  co_await exchange.respond(std::move(response));
}

Task<> serve(size_t engines, Pace pace, Cancellation& stop) {
  std::list<http::Listener> listeners;
  http::Server server({}, [=](http::Exchange& exchange) { return answer(exchange, pace); });
  for (size_t i = 0; i < engines; ++i) {
    server.accept_from(listeners.emplace_back(http::Listener::open("127.0.0.1", 0).value()));
    std::printf("http://127.0.0.1:%d\n", listeners.back().port());
  }
  std::fflush(stdout);
  co_await sleep_until(kNever, &stop);
  co_await server.stop(Clock::now());
}

}  // namespace
}  // namespace warmroute

int main(int argc, char** argv) {
  using namespace warmroute;
  size_t engines = 1;
  Pace pace;
  flags::Table table;
  table.add("engines", flags::integer(engines, 1), "Ports to listen on. Each URL is printed.");
  table.add("event-interval", flags::seconds(pace.interval), "If not 0, every answer streams.");
  table.add("events", flags::integer(pace.events, 1), "Events in a stream.");
  table.add("events-per-write", flags::integer(pace.events_per_write, 1), "Events sent together.");
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (auto code = flags::parse_or_explain({"stub_engine", "[OPTIONS]", ""}, table, arguments)) {
    return *code;
  }
  Loop loop;
  Cancellation stop;
  loop.on_signal(SIGTERM, [&] { stop.cancel(); });
  loop.run(serve(engines, pace, stop));
}
