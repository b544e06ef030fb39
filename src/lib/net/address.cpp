#include "lib/net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include <cstring>

#include "lib/base/url.h"

namespace warmroute::http {

std::optional<Address> Address::from_literal(const std::string& host) {
  Address address{};
  if (inet_pton(AF_INET, host.c_str(), &address.v4.sin_addr) == 1) {
    address.any.sa_family = AF_INET;
  } else if (inet_pton(AF_INET6, host.c_str(), &address.v6.sin6_addr) == 1) {
    address.any.sa_family = AF_INET6;
  } else {
    return std::nullopt;
  }
  return address;
}

Result<std::vector<Address>> Address::look_up(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (int error = getaddrinfo(host.c_str(), nullptr, &hints, &found)) {
    return fail("cannot resolve " + host + ": " + gai_strerror(error));
  }
  std::vector<Address> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    std::memcpy(&addresses.emplace_back(), entry->ai_addr, entry->ai_addrlen);
  }
  freeaddrinfo(found);
  return addresses;
}

Address Address::with_port(uint16_t number) const {
  Address copy = *this;
  copy.v4.sin_port = htons(number);
  return copy;
}

std::string Address::text() const {
  char host[INET6_ADDRSTRLEN] = "";
  const void* bytes = &v6.sin6_addr;
  if (any.sa_family == AF_INET) bytes = &v4.sin_addr;
  inet_ntop(any.sa_family, bytes, host, sizeof host);
  return join_host_port(host, port());
}

Descriptor open_tcp_socket(const Address& address) {
  Descriptor socket(::socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return socket;
  auto set = [&](int level, int option, int value) {
    setsockopt(socket.number(), level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  return socket;
}

}  // namespace warmroute::http
