#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string_view>

#include "lib/async/loop.h"
#include "lib/base/url.h"
#include "lib/http/body_decoder.h"
#include "lib/http/message.h"
#include "lib/net/error.h"
#include "lib/net/resolver.h"
#include "lib/net/tls.h"

namespace warmroute::http {

class Connection;
class Upstream;

struct Outgoing {
  std::string_view method;
  std::string_view target;  // added to the upstream's own path
  const Headers& headers;
  std::span<const std::string_view> body;
  Duration connect_timeout{};  // zero: until the head's deadline
  TimePoint head_deadline = kNever;
  Cancellation* cancellation = nullptr;
  bool may_repeat = true;     // if not, it goes on a new connection, which cannot have gone stale
  bool asks_upgrade = false;  // the headers do, so the reply may be 101
};

// A connection and the time at which it stops being reused.
struct Link {
  std::unique_ptr<Connection> connection;
  TimePoint retires_at = kNever;

  Link();
  Link(Link&&) noexcept;
  Link& operator=(Link&&) noexcept;
  ~Link();
};

// A reply whose head has come. Destroying it before its end closes the connection, which is what
// makes an engine stop generating.
class Reply {
 public:
  Reply(Reply&&) noexcept = default;
  ~Reply();

  const ResponseHead& head() const { return head_; }
  ResponseHead take_head() { return std::move(head_); }
  bool done() const { return body_.done(); }

  // After a 101, it carries the new protocol. It closes with this object.
  Connection& connection() { return *link_.connection; }

  // Whether some of the body came with the head.
  bool has_unread_bytes() const;

  // The next piece of the body, valid until the caller next waits or reads. Empty only if done().
  Task<IoResult<std::string_view>> read(TimePoint deadline, Cancellation* cancellation);
  // Reads until the body ends or more than `max_bytes` have come.
  Task<IoResult<std::string>> read_start(size_t max_bytes, TimePoint deadline,
                                         Cancellation* cancellation);
  // The same, but a body that is longer is an error.
  Task<IoResult<std::string>> read_rest(size_t max_bytes, TimePoint deadline,
                                        Cancellation* cancellation);

 private:
  friend class Upstream;
  Reply(std::shared_ptr<Upstream> upstream, Link link, ResponseHead head);

  std::shared_ptr<Upstream> upstream_;
  Link link_;
  ResponseHead head_;
  BodyDecoder body_;
};

// One server and this loop's idle connections to it. Open connections have no limit here.
class Upstream : public std::enable_shared_from_this<Upstream> {
 public:
  // Without a TLS context, https is verified against the system's roots.
  Upstream(Resolver& resolver, Url url, std::shared_ptr<const TlsContext> tls);

  // If a reused connection turns out at once to be closed, the request goes once more on a new one.
  Task<IoResult<Reply>> send(const Outgoing& request);
  // A new connection, which the pool knows nothing of.
  Task<IoResult<Link>> connect(TimePoint deadline, Cancellation* cancellation);

  bool has_idle_connections() const { return !idle_.empty(); }

 private:
  friend class Reply;
  struct Idle {
    Link link;
    TimePoint closes_at;
  };

  std::string head_of(const Outgoing& request) const;
  Link take_idle();
  void keep_idle(Link link);
  void close_expired();

  Resolver& resolver_;
  const Url url_;
  std::shared_ptr<const TlsContext> tls_;
  std::deque<Idle> idle_;  // oldest first
  Timer expiry_timer_;
  size_t preferred_address_ = 0;
};

}  // namespace warmroute::http
