#include "lib/http/server.h"

#include <algorithm>
#include "lib/http/connection.h"
#include "lib/http/head_parser.h"
#include "lib/http/http1_exchange.h"
#include "lib/http/http2/exchange.h"
#include "lib/http/http2/session.h"
#include "lib/http/server_commons.h"
#include "lib/json/error_body.h"
#include "lib/telemetry/log.h"

namespace warmroute::http {
namespace {

constexpr Duration kSurplusTime = std::chrono::seconds(2);
// The start of an HTTP/2 connection, with or without TLS, which reads as the head of a request.
constexpr std::string_view kHttp2Preface = "PRI * HTTP/2.0\r\n\r\n";

Task<bool> await_request(Peer& peer, Duration limit) {
  TimePoint deadline = deadline_after(Clock::now(), limit);
  for (;;) {
    auto status = peer.connection.peek();
    if (status != Socket::Transfer::blocked) co_return status == Socket::Transfer::moved;
    Woken woken = co_await peer.connection.socket().unblocked(deadline, &peer.cancellation);
    if (woken != Woken::notified) co_return false;
  }
}

// A head whose reply closes the connection, and whose body's end is unknown.
RequestHead unreadable_head() {
  RequestHead head;
  head.keep_alive = false;
  head.chunked = true;
  return head;
}

Error too_many_connections(const Peer& peer) {
  peer.commons->shed_for_connections.add();
  return {Fault::exhausted, "the router has too many connections (--max-connections)"};
}

// A client that has yet to send its request reads this as the reply.
Task<> refuse_unheard(Peer& peer) {
  Http1Exchange exchange(peer, unreadable_head());
  co_await exchange.respond(refusal_for(too_many_connections(peer)));
}

}  // namespace

Server::Server(const ServerLimits& limits, Service service, ServerCommons* commons)
    : limits_(limits), surplus_limits_(limits), service_(std::move(service)), commons_(commons) {
  // Envoy ends every ext_proc call with a reset.
  if (service_.grpc_handler) limits_.max_resets_per_second = UINT32_MAX;
  surplus_limits_.idle_timeout = surplus_limits_.head_timeout = surplus_limits_.body_timeout =
      surplus_limits_.send_silence_timeout = kSurplusTime;
}

void Server::accept_from(const Listener& listener) {
  acceptors_.spawn(listener.accept([this](Accepted accepted) { adopt(std::move(accepted)); },
                                   acceptors_.cancellation()));
}

void Server::adopt(Accepted accepted) {
  if (!acceptors_.cancellation().cancelled()) connections_.spawn(serve(std::move(accepted)));
}

void Server::discourage_keep_alive() {
  keep_alive_ = false;
  for (Peer* peer : peers_) {
    peer->refuses_keep_alive = true;
    if (peer->session != nullptr && service_.grpc_handler) peer->session->go_away();
  }
}

Task<> Server::stop(TimePoint deadline, Cancellation* give_up) {
  co_await acceptors_.stop();
  discourage_keep_alive();
  for (Peer* peer : peers_) {
    peer->server_stopping = true;
    if (peer->session != nullptr) peer->session->announce_stop();
    if (!peer->in_exchange) peer->cancellation.cancel();
  }
  if (co_await connections_.join(deadline, give_up)) co_return;
  log::debug("Cancelling {} requests that are still open", peers_.size());
  for (Peer* peer : peers_) peer->cancellation.cancel();
  co_await connections_.join();
}

Task<> Server::serve(Accepted accepted) {
  const size_t before = commons_ != nullptr ? commons_->connections++ : 0;
  const bool surplus = commons_ != nullptr && before >= commons_->max_connections;
  // The oldest makes room, so that a probe gets in however many others there are.
  if (surplus && before >= commons_->max_connections + commons_->max_surplus) {
    auto oldest = std::ranges::find_if(
        surplus_peers_, [](const Peer* peer) { return !peer->cancellation.cancelled(); });
    if (oldest != surplus_peers_.end()) (*oldest)->cancellation.cancel();
  }
  Connection connection(std::move(accepted.socket));
  if (auto tls = service_.tls != nullptr ? service_.tls->get() : nullptr)
    connection.socket().start_server_tls(*tls);
  Peer peer{connection, surplus ? surplus_limits_ : limits_, commons_, accepted.peer.text(),
            service_.edit_error};
  peer.refuses_keep_alive = surplus || !keep_alive_;
  const auto entry = peers_.insert(peers_.end(), &peer);
  const auto surplus_entry =
      surplus ? surplus_peers_.insert(surplus_peers_.end(), &peer) : surplus_peers_.end();
  // The header timeout also bounds the wait for a first request, TLS handshake included.
  for (Duration wait = peer.limits.head_timeout; co_await await_request(peer, wait);
       wait = peer.limits.idle_timeout) {
    peer.in_exchange = true;
    if (!co_await serve_one(peer, surplus)) break;
    peer.in_exchange = false;
  }
  if (surplus && !peer.in_exchange) co_await refuse_unheard(peer);
  if (surplus) surplus_peers_.erase(surplus_entry);
  peers_.erase(entry);
  if (commons_ != nullptr) --commons_->connections;
}

Task<bool> Server::serve_one(Peer& peer, bool surplus) {
  RequestHead head;
  TimePoint deadline = deadline_after(Clock::now(), peer.limits.head_timeout);
  IoResult<> read = co_await peer.connection.read_head(head, limits_.max_head_bytes, deadline,
                                                       &peer.cancellation);
  if (std::string_view(head.storage.data(), head.storage.size()) == kHttp2Preface) {
    peer.connection.put_back(kHttp2Preface);
    co_await serve_http2(peer, surplus);
    co_return false;
  }
  if (read) read = parse_head(head);
  const bool has_head = read.has_value();
  if (read && surplus && !ServerCommons::is_probe(head.path))
    read = fail(too_many_connections(peer));

  Http1Exchange exchange(peer, has_head ? std::move(head) : unreadable_head());
  if (read) {
    peer.connection.socket().watch_hangup(&peer.cancellation);
    co_await handle(service_.handler, exchange);
    peer.connection.socket().watch_hangup(nullptr);
  } else if (read.error().fault != Fault::disconnected) {
    co_await exchange.respond(refusal_for_head(std::move(read.error())));
  }
  co_return co_await exchange.conclude();
}

Task<> Server::serve_http2(Peer& peer, bool surplus) {
  TaskGroup streams;
  Http2Session session(peer.connection, peer.limits,
                       commons_ != nullptr ? &commons_->bodies : nullptr,
                       [&](std::unique_ptr<Http2Stream> stream) {
                         streams.spawn(serve_stream(peer, std::move(stream), surplus));
                         if (surplus) peer.session->go_away();
                       });
  peer.session = &session;
  if (peer.server_stopping) session.announce_stop();
  co_await session.run(peer.cancellation);
  peer.session = nullptr;
  session.reset_streams();
  co_await streams.join();
  peer.connection.socket().end_writing();
  co_await peer.connection.linger(Clock::now() + kLingerTime, &peer.cancellation);
}

Task<> Server::serve_stream(Peer& peer, std::unique_ptr<Http2Stream> opened, bool surplus) {
  // A parameter would outlive the task's end, and so perhaps the session.
  const std::unique_ptr<Http2Stream> stream = std::move(opened);
  // Like a connection, a stream takes memory and a connection to an engine.
  surplus |= commons_ != nullptr &&
             commons_->streams++ + commons_->connections > commons_->max_connections;
  IoResult<RequestHead> head = stream->head().take_request(!stream->is_read_whole());
  std::optional<Error> refusal;
  if (!head) refusal = head.error();
  if (head && surplus && !ServerCommons::is_probe(head->path)) refusal = too_many_connections(peer);
  if (head && service_.grpc_handler &&
      head->find("content-type").value_or("").starts_with("application/grpc")) {
    co_await service_.grpc_handler({peer, *stream, *head, std::move(refusal)});
  } else {
    Cancellation cancellation;
    stream->watch(&cancellation);
    Http2Exchange exchange(peer, head ? std::move(*head) : RequestHead(), *stream, cancellation);
    if (refusal) {
      co_await exchange.respond(refusal_for_head(std::move(*refusal)));
    } else {
      co_await handle(service_.handler, exchange);
    }
    stream->watch(nullptr);
  }
  co_await stream->close(peer.limits.send_silence_timeout);
  if (commons_ != nullptr) --commons_->streams;
}

Task<> handle(const Handler& handler, Exchange& exchange) {
  try {
    co_await handler(exchange);
    co_return;
  } catch (const std::exception& thrown) {
    log::error("Handling {} failed: {}", exchange.head().path, thrown.what());
  }
  if (exchange.status() == 0) {
    co_await exchange.respond({500, error_body(500, "server_error", "Internal server error")});
  }
}

}  // namespace warmroute::http
