#include "engines/lmcache/controller.h"

#include <netdb.h>

#include <array>
#include <bit>

#include "engines/events/event_address.h"
#include "lib/base/url.h"
#include "lib/telemetry/log.h"

namespace warmroute::lmcache {
namespace {

using zeromq::Socket;
using zeromq::SocketType;

constexpr int kMessagesPerPump = 64;

// ZeroMQ binds addresses only, not names.
std::string ip_of(const std::string& host) {
  std::string name(host.empty() ? "0.0.0.0" : comparable_host(host));
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, nullptr, &found) != 0) return name;
  std::array<char, NI_MAXHOST> ip = {};
  getnameinfo(found->ai_addr, found->ai_addrlen, ip.data(), ip.size(), nullptr, 0, NI_NUMERICHOST);
  freeaddrinfo(found);
  return ip.data();
}

}  // namespace

Controller::Controller(zeromq::Reactor& reactor, KvIndex& index, LmcacheSettings settings,
                       ControllerCounts& counts)
    : reactor_(reactor),
      settings_(std::move(settings)),
      counts_(counts),
      registry_(index, settings_.worker_timeout) {}

Controller::~Controller() { reactor_.forget(*this); }

Result<Socket> Controller::listen(SocketType type, const std::string& host, std::string_view flag,
                                  uint16_t& port) {
  auto socket = reactor_.open(type, *this);
  Result<> bound = socket ? socket->bind(tcp_endpoint(host, port)) : fail(socket.error());
  if (!bound) {
    return fail(fmt::format("The LMCache controller cannot listen on {} ({}): {}",
                            tcp_endpoint(host, port), flag, bound.error()));
  }
  port = socket->port();
  log::info("The LMCache controller listens on {} ({})", tcp_endpoint(host, port), flag);
  return socket;
}

Result<> Controller::bind(const std::string& host) {
  std::string ip = ip_of(host);
  auto reports =
      listen(SocketType::pull, ip, "--lmcache-controller-port", settings_.controller_port);
  if (!reports) return fail(reports.error());
  reports_ = std::move(*reports);
  if (settings_.heartbeat_port == settings_.reply_port && settings_.reply_port != 0) {
    settings_.heartbeat_port.reset();
  }
  for (auto [flag, port] : {std::pair("--lmcache-controller-reply-port", &settings_.reply_port),
                            {"--lmcache-controller-heartbeat-port", &settings_.heartbeat_port}}) {
    if (!*port) continue;
    auto socket = listen(SocketType::router, ip, flag, **port);
    if (!socket) return fail(socket.error());
    requests_.push_back(std::move(*socket));
  }
  // A worker that is told no address sends no heartbeats, and never finds a restarted router.
  if (!settings_.heartbeat_port) settings_.heartbeat_port = settings_.reply_port;
  return {};
}

bool Controller::pump(TimePoint now) {
  for (int count = 0; count < kMessagesPerPump; ++count) {
    message_ = reports_->receive();
    bool has_read = message_.has_value();
    for (size_t frame = 0; has_read && frame < message_->size(); ++frame) {
      handle((*message_)[frame], false, now);
    }
    for (Socket& socket : requests_) {
      message_ = socket.receive();
      if (!message_) continue;
      has_read = true;
      answer(socket, now);
    }
    if (!has_read) return false;
  }
  return true;
}

// Replies are matched by their order alone, so each request gets exactly one.
void Controller::answer(Socket& socket, TimePoint now) {
  std::optional<std::string> reply = handle(message_->back(), true, now);
  if (!reply) reply = error_reply("this message has no reply, and belongs on the pull socket");
  const std::string_view peer = (*message_)[0];
  message_->size() == 2 ? socket.send({peer, *reply}) : socket.send({peer, "", *reply});
}

std::optional<std::string> Controller::handle(std::string_view payload, bool can_reply,
                                              TimePoint now) {
  const std::string peer_ip(comparable_host(message_->peer_ip()));
  Result<Message> message = decode(payload);
  if (!message) {
    counts_.malformed.add();
    if (std::has_single_bit(counts_.malformed.value())) {
      log::warning("Skipped an LMCache message from {}: {} ({} so far)", peer_ip, message.error(),
                   counts_.malformed.value());
    }
    return error_reply(message.error());
  }
  std::string heartbeat_url;
  if (can_reply && message->type == Message::Type::registration) {
    std::string host = settings_.advertised_host;
    if (host.empty()) host = comparable_host(message_->local_ip());
    if (!host.empty()) heartbeat_url = join_host_port(host, *settings_.heartbeat_port);
  }
  Origin origin{peer_ip, message_->descriptor()};
  return registry_.handle(*message, origin, heartbeat_url, now);
}

void Controller::tick(TimePoint now) {
  if (now >= check_at_) {
    check_at_ = now + settings_.health_check_interval;
    registry_.drop_silent_workers(now);
  }
  counts_.workers = registry_.worker_count();
  counts_.unattributed = registry_.unattributed_messages();
}

}  // namespace warmroute::lmcache
