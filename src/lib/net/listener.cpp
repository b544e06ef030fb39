#include "lib/net/listener.h"

#include <cerrno>

#include "lib/base/file.h"
#include "lib/base/url.h"
#include "lib/net/readiness.h"
#include "lib/telemetry/log.h"

namespace warmroute::http {
namespace {

constexpr int kBacklog = 65535;
constexpr int kAcceptsAtOnce = 64;
constexpr Duration kPauseWhenExhausted = std::chrono::milliseconds(50);
constexpr Duration kWarningInterval = std::chrono::seconds(10);

// Gives the errno that ended the batch, or 0.
int accept_batch(int listener, const std::function<void(Accepted)>& take) {
  for (int count = 0; count < kAcceptsAtOnce; ++count) {
    Address peer{};
    socklen_t size = sizeof peer;
    Descriptor socket(::accept4(listener, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) return errno;
    take({std::move(socket), peer});
  }
  return 0;
}

}  // namespace

Result<Listener> Listener::open(const std::string& host, uint16_t port) {
  auto addresses = Address::look_up(host.empty() ? "0.0.0.0" : host);
  if (!addresses) return fail(addresses.error());
  // "localhost" has an IPv4 and an IPv6 address. Prefer IPv4, which every client tries.
  Address address = addresses->front();
  for (const Address& other : *addresses) {
    if (other.any.sa_family == AF_INET) address = other;
  }
  address = address.with_port(port);
  Descriptor socket = open_tcp_socket(address);
  const int on = 1;
  socklen_t size = sizeof address;
  if (!socket || setsockopt(socket.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(socket.number(), &address.any, address.size()) != 0 ||
      ::listen(socket.number(), kBacklog) != 0 ||
      ::getsockname(socket.number(), &address.any, &size) != 0) {
    std::string cause = system_error_text(errno);
    return fail("cannot listen on " + join_host_port(host, port) + ": " + cause);
  }
  return Listener(std::move(socket), address.port());
}

Task<> Listener::accept(std::function<void(Accepted)> take, Cancellation& stop) const {
  Readiness readiness(socket_.number());
  TimePoint next_warning;
  while (co_await readiness.wait(Readiness::kReadable, kNever, &stop) == Woken::notified) {
    int error = accept_batch(socket_.number(), take);
    if (error == 0 || error == EAGAIN || error == ECONNABORTED) continue;
    if (Clock::now() >= next_warning) {
      log::warning("New connections must wait: {}", system_error_text(error));
      next_warning = Clock::now() + kWarningInterval;
    }
    co_await sleep_for(kPauseWhenExhausted, &stop);
  }
  ::shutdown(socket_.number(), SHUT_RDWR);
}

}  // namespace warmroute::http
