#include "lib/http/upstream.h"

#include "lib/http/connection.h"
#include "lib/http/dial.h"
#include "lib/http/head_parser.h"

namespace warmroute::http {
namespace {

using namespace std::chrono_literals;
using Transfer = Socket::Transfer;

// vLLM closes an idle connection after 5 s.
constexpr Duration kIdleLife = 4s;
// A busy connection must not hide for ever that its name now points elsewhere.
constexpr Duration kNamedHostLife = 30s;
// A close that takes longer than a round trip came from a server that had read the request.
constexpr Duration kStaleCloseTime = 500ms;
constexpr size_t kMaxHeadBytes = 64 << 10;
constexpr int kMaxInterimReplies = 8;

// Gives whether all of it was sent. A server may answer, and close, before it has read it all.
Task<IoResult<bool>> write_request(Connection& connection, std::string_view head,
                                   const Outgoing& request) {
  std::vector<std::string_view> storage;
  storage.reserve(request.body.size() + 1);
  storage.push_back(head);
  storage.insert(storage.end(), request.body.begin(), request.body.end());
  Socket& socket = connection.socket();
  for (std::span<std::string_view> pieces = storage; !pieces.empty();) {
    Transfer written = socket.try_write(pieces);
    if (written.status == Transfer::moved) {
      drop_written(pieces, written.bytes);
      continue;
    }
    if (written.status != Transfer::blocked) co_return false;
    Woken woken = co_await socket.unblocked(request.head_deadline, request.cancellation,
                                            Readiness::kReadable);
    if (woken != Woken::notified) co_return fail(wait_error(woken, "the request to be read"));
    if (connection.peek() != Transfer::blocked) co_return false;
  }
  co_return true;
}

// `answered` tells whether any byte of a reply came.
Task<IoResult<ResponseHead>> round_trip(Connection& connection, std::string_view request_head,
                                        const Outgoing& request, bool& answered) {
  IoResult<bool> sent_whole = co_await write_request(connection, request_head, request);
  if (!sent_whole) co_return fail(sent_whole.error());
  Transfer::Status first = Transfer::blocked;
  while ((first = connection.peek()) == Transfer::blocked) {
    Woken woken =
        co_await connection.socket().unblocked(request.head_deadline, request.cancellation);
    if (woken != Woken::notified) co_return fail(wait_error(woken, "the reply"));
  }
  answered = first == Transfer::moved;
  if (!answered) co_return fail_with(Fault::disconnected, "the connection was lost before a reply");
  for (int interim = 0; interim <= kMaxInterimReplies; ++interim) {
    ResponseHead head;
    IoResult<> read = co_await connection.read_head(head, kMaxHeadBytes, request.head_deadline,
                                                    request.cancellation);
    if (read) read = parse_head(head);
    if (!read) co_return fail(read.error());
    const bool upgrades = head.status == 101;
    if (upgrades && !request.asks_upgrade)
      co_return fail_with(Fault::malformed, "an upgrade that nobody asked for");
    head.keep_alive &= *sent_whole && !upgrades;
    if (head.status >= 200 || upgrades) co_return head;
  }
  co_return fail_with(Fault::malformed, "too many interim replies");
}

}  // namespace

Link::Link() = default;
Link::Link(Link&&) noexcept = default;
Link& Link::operator=(Link&&) noexcept = default;
Link::~Link() = default;

Reply::Reply(std::shared_ptr<Upstream> upstream, Link link, ResponseHead head)
    : upstream_(std::move(upstream)),
      link_(std::move(link)),
      head_(std::move(head)),
      body_(head_) {}

Reply::~Reply() {
  if (upstream_ && done() && head_.keep_alive) upstream_->keep_idle(std::move(link_));
}

bool Reply::has_unread_bytes() const { return link_.connection->has_unread_bytes(); }

Task<IoResult<std::string_view>> Reply::read(TimePoint deadline, Cancellation* cancellation) {
  return link_.connection->read_body(body_, deadline, cancellation);
}

Task<IoResult<std::string>> Reply::read_start(size_t max_bytes, TimePoint deadline,
                                              Cancellation* cancellation) {
  std::string body;
  while (!done() && body.size() <= max_bytes) {
    auto piece = co_await read(deadline, cancellation);
    if (!piece) co_return fail(piece.error());
    body += *piece;
  }
  co_return body;
}

Task<IoResult<std::string>> Reply::read_rest(size_t max_bytes, TimePoint deadline,
                                             Cancellation* cancellation) {
  auto body = co_await read_start(max_bytes, deadline, cancellation);
  if (!body || body->size() <= max_bytes) co_return body;
  co_return fail_with(Fault::too_large,
                      "the reply is larger than " + std::to_string(max_bytes) + " bytes");
}

Upstream::Upstream(Resolver& resolver, Url url, std::shared_ptr<const TlsContext> tls)
    : resolver_(resolver),
      url_(std::move(url)),
      tls_(std::move(tls)),
      expiry_timer_([this] { close_expired(); }) {}

Task<IoResult<Reply>> Upstream::send(const Outgoing& request) {
  std::shared_ptr<Upstream> self = shared_from_this();
  const std::string request_head = head_of(request);
  for (Link link = request.may_repeat ? take_idle() : Link();; link = {}) {
    const bool reused = link.connection != nullptr;
    if (!reused) {
      TimePoint deadline = deadline_after(Clock::now(), request.connect_timeout);
      auto made = co_await connect(std::min(deadline, request.head_deadline), request.cancellation);
      if (!made) co_return fail(made.error());
      link = std::move(*made);
    }
    bool answered = false;
    const TimePoint sent_at = Clock::now();
    auto head = co_await round_trip(*link.connection, request_head, request, answered);
    if (head) {
      Reply reply(std::move(self), std::move(link), std::move(*head));
      if (request.method == "HEAD") reply.body_ = BodyDecoder();
      co_return reply;
    }
    if (!reused || answered || head.error().fault != Fault::disconnected ||
        Clock::now() - sent_at > kStaleCloseTime) {
      co_return fail(head.error());
    }
    // The other idle connections are older, and so are likely to be stale too.
    idle_.clear();
  }
}

std::string Upstream::head_of(const Outgoing& request) const {
  constexpr size_t kRoomForOwnLines = 192;
  size_t body_bytes = 0;
  for (std::string_view piece : request.body) body_bytes += piece.size();
  std::string head;
  head.reserve(request.headers.text().size() + kRoomForOwnLines);
  head.append(request.method).append(" ").append(url_.target).append(request.target);
  head.append(" HTTP/1.1\r\nHost: ").append(url_.authority).append("\r\n");
  head.append(request.headers.text());
  if (body_bytes > 0 || request.method != "GET") {
    head.append("Content-Length: ").append(std::to_string(body_bytes)).append("\r\n");
  }
  head += "\r\n";
  return head;
}

Link Upstream::take_idle() {
  while (!idle_.empty()) {
    Link link = std::move(idle_.back().link);
    idle_.pop_back();
    if (link.connection->peek() == Transfer::blocked) return link;
  }
  return {};
}

void Upstream::keep_idle(Link link) {
  TimePoint now = Clock::now();
  if (now >= link.retires_at) return;
  idle_.push_back({std::move(link), now + kIdleLife});
  if (expiry_timer_.deadline() == kNever) expiry_timer_.set(idle_.front().closes_at);
}

void Upstream::close_expired() {
  constexpr Duration kSweepStep = 250ms;
  TimePoint horizon = Clock::now() + kSweepStep;
  while (!idle_.empty() && idle_.front().closes_at <= horizon) idle_.pop_front();
  if (!idle_.empty()) expiry_timer_.set(idle_.front().closes_at);
}

Task<IoResult<Link>> Upstream::connect(TimePoint deadline, Cancellation* cancellation) {
  if (url_.tls && !tls_) {
    const auto& context = TlsContext::system_roots();
    if (!context) co_return fail_with(Fault::exhausted, context.error());
    tls_ = *context;
  }
  auto connection =
      co_await dial(resolver_, url_, tls_.get(), preferred_address_, deadline, cancellation);
  if (!connection) co_return fail(connection.error());
  Link link;
  link.connection = std::move(*connection);
  if (!Address::from_literal(url_.host)) link.retires_at = Clock::now() + kNamedHostLife;
  co_return link;
}

}  // namespace warmroute::http
