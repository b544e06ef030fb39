#include "lib/http/dial.h"

#include <cerrno>

#include "lib/base/file.h"

namespace warmroute::http {

Task<IoResult<std::unique_ptr<Connection>>> dial(Resolver& resolver, const Url& url,
                                                 const TlsContext* tls, size_t& preferred,
                                                 TimePoint deadline, Cancellation* cancellation) {
  auto addresses = co_await resolver.resolve(url.host, deadline, cancellation);
  if (!addresses) co_return fail(addresses.error());
  IoResult<> connected;
  const size_t first = preferred;
  for (size_t tried = 0; tried < addresses->size(); ++tried) {
    const size_t index = (first + tried) % addresses->size();
    const Address address = (*addresses)[index].with_port(url.port);
    Descriptor descriptor = open_tcp_socket(address);
    if (!descriptor) {
      Fault fault = errno == EAFNOSUPPORT ? Fault::unreachable : Fault::exhausted;
      if (connected) connected = fail_with(fault, system_error_text(errno));
      continue;
    }
    auto connection = std::make_unique<Connection>(std::move(descriptor));
    Socket& socket = connection->socket();
    connected = co_await socket.connect(address, deadline, cancellation);
    if (connected && url.tls) {
      connected = co_await socket.start_client_tls(*tls, url.host, deadline, cancellation);
    }
    preferred = connected ? index : index + 1;
    if (connected) co_return std::move(connection);
    if (connected.error().fault == Fault::cancelled || Clock::now() >= deadline) break;
  }
  resolver.invalidate(url.host);
  co_return fail(connected.error());
}

}  // namespace warmroute::http
