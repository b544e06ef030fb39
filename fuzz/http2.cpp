// Plays the input to a server's session over a socket pair, and echoes each stream's gRPC messages.
#include <sys/socket.h>

#include "fuzz.h"
#include "lib/async/task_group.h"
#include "lib/grpc/messages.h"
#include "lib/http/http2/session.h"

namespace warmroute::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kPreface{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0", 33};

Task<> echo(std::unique_ptr<http::Http2Stream> opened) {
  const std::unique_ptr<http::Http2Stream> stream = std::move(opened);
  if (!stream->head().take_request(true)) co_return;
  for (;;) {
    const auto message = co_await grpc::read_message(*stream, 1024, kNever, nullptr);
    if (!message || !*message) break;
    check((*message)->bytes.size() <= 1024, "a message is within its bound");
    grpc::send_message(*stream, **message);
    co_await stream->flush(1s);
  }
  grpc::end_reply(*stream);
  co_await stream->close(1s);
}

Task<> serve(std::string_view input, MemoryBudget& budget) {
  int ends[2];
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0, "a socket pair opens");
  const http::Descriptor client(ends[0]);
  http::Connection connection{http::Descriptor(ends[1])};
  const http::ServerLimits limits{.max_head_bytes = 1024};
  TaskGroup tasks;
  http::Http2Session session(connection, limits, &budget,
                             [&](auto stream) { tasks.spawn(echo(std::move(stream))); });
  tasks.spawn(session.run(tasks.cancellation()));
  send(client.number(), kPreface.data(), kPreface.size(), MSG_NOSIGNAL);
  for (const std::vector<char>& piece : cut(input)) {
    send(client.number(), piece.data(), piece.size(), MSG_NOSIGNAL);
    co_await yield_to_loop();
  }
  shutdown(client.number(), SHUT_WR);
  co_await tasks.join();
}

}  // namespace

void test(std::string_view input) {
  static Loop& loop = *new Loop;
  MemoryBudget budget(1500);
  loop.run(serve(input, budget));
  check(budget.used() == 0, "every buffered byte is released");
}

}  // namespace warmroute::fuzz
