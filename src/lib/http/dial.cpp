#include "lib/http/dial.h"

#include <fmt/core.h>

#include <cerrno>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "lib/base/file.h"
#include "lib/http/head_parser.h"
#include "lib/net/outbound_proxy.h"

namespace warmroute::http {
namespace {

constexpr size_t kMaxProxyHeadBytes = 16 << 10;

Task<IoResult<>> write_whole(Socket& socket, std::string_view text, TimePoint deadline,
                             Cancellation* cancellation) {
  while (!text.empty()) {
    const Socket::Transfer written = socket.try_write(std::span(&text, 1));
    text.remove_prefix(written.bytes);
    if (written.status == Socket::Transfer::blocked) {
      const Woken woken = co_await socket.unblocked(deadline, cancellation);
      if (woken != Woken::notified) co_return fail(wait_error(woken, "the request to be read"));
    } else if (written.status != Socket::Transfer::moved) {
      co_return fail_with(Fault::disconnected, "the connection was lost");
    }
  }
  co_return IoResult<>();
}

// Asks the URL's proxy to pass bytes to and from the URL's host.
Task<IoResult<>> open_tunnel(Connection& connection, const Url& url, TimePoint deadline,
                             Cancellation* cancellation) {
  const std::string authority = join_host_port(url.host, url.port);
  Headers headers;
  if (const std::string credentials = url.proxy->authorization(); !credentials.empty()) {
    headers.add("Proxy-Authorization", credentials);
  }
  const std::string request =
      fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", authority, headers.text());
  ResponseHead head;
  IoResult<> step = co_await write_whole(connection.socket(), request, deadline, cancellation);
  if (step) step = co_await connection.read_head(head, kMaxProxyHeadBytes, deadline, cancellation);
  if (step) step = parse_head(head);
  if (!step) co_return step;
  if (head.status / 100 != 2) {
    co_return fail_with(Fault::unreachable,
                        fmt::format("it answered CONNECT with status {}", head.status));
  }
  // They would be taken for the start of the server's reply, though TLS has not vouched for them.
  if (connection.has_unread_bytes()) {
    co_return fail_with(Fault::unreachable, "it sent bytes after its answer to CONNECT");
  }
  co_return IoResult<>();
}

// Whatever went wrong at a proxy, the server has been sent nothing.
Error name_proxy_in(Error error, const Url& url) {
  if (!url.proxy || error.fault == Fault::cancelled || error.fault == Fault::exhausted)
    return error;
  return {Fault::unreachable, fmt::format("the proxy {}: {}", url.proxy->address(), error.cause)};
}

}  // namespace

Task<IoResult<std::unique_ptr<Connection>>> dial(Resolver& resolver, const Url& url,
                                                 const TlsContext* tls, size_t& preferred,
                                                 TimePoint deadline, Cancellation* cancellation) {
  const std::string& host = url.proxy ? url.proxy->host : url.host;
  const uint16_t port = url.proxy ? url.proxy->port : url.port;
  auto addresses = co_await resolver.resolve(host, deadline, cancellation);
  if (!addresses) co_return fail(name_proxy_in(addresses.error(), url));
  IoResult<> connected;
  const size_t first = preferred;
  for (size_t tried = 0; tried < addresses->size(); ++tried) {
    const size_t index = (first + tried) % addresses->size();
    const Address address = (*addresses)[index].with_port(port);
    Descriptor descriptor = open_tcp_socket(address);
    if (!descriptor) {
      Fault fault = errno == EAFNOSUPPORT ? Fault::unreachable : Fault::exhausted;
      if (connected) connected = fail_with(fault, system_error_text(errno));
      continue;
    }
    auto connection = std::make_unique<Connection>(std::move(descriptor));
    Socket& socket = connection->socket();
    connected = co_await socket.connect(address, deadline, cancellation);
    if (connected && url.proxy && url.tls) {
      connected = co_await open_tunnel(*connection, url, deadline, cancellation);
    }
    if (!connected) {
      connected = fail(name_proxy_in(connected.error(), url));
    } else if (url.tls) {
      connected = co_await socket.start_client_tls(*tls, url.host, deadline, cancellation);
    }
    preferred = connected ? index : index + 1;
    if (connected) co_return std::move(connection);
    if (connected.error().fault == Fault::cancelled || Clock::now() >= deadline) break;
  }
  resolver.invalidate(host);
  co_return fail(connected.error());
}

}  // namespace warmroute::http
