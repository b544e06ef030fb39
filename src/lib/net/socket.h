#pragma once

#include <span>
#include <string>
#include <string_view>

#include "lib/async/task.h"
#include "lib/net/address.h"
#include "lib/net/descriptor.h"
#include "lib/net/error.h"
#include "lib/net/readiness.h"
#include "lib/net/tls.h"

struct ssl_st;

namespace warmroute::http {

// A connected stream, plain or TLS, on the current loop. For one coroutine at a time.
class Socket {
 public:
  struct Transfer {
    enum Status { moved, blocked, closed, failed } status;
    size_t bytes = 0;
  };

  explicit Socket(Descriptor descriptor);
  ~Socket();

  // For a socket from open_tcp_socket().
  Task<IoResult<>> connect(Address address, TimePoint deadline, Cancellation* cancellation);
  Task<IoResult<>> start_client_tls(const TlsContext& context, const std::string& host,
                                    TimePoint deadline, Cancellation* cancellation);
  // The handshake happens as the first message is read.
  void start_server_tls(const TlsContext& context);

  // These never wait. After `blocked`, await unblocked() and try again.
  Transfer try_read(std::span<char> into);
  Transfer try_write(std::span<const std::string_view> pieces);

  Wakeup::Wait unblocked(TimePoint deadline, Cancellation* cancellation, int also = 0) {
    return readiness_.wait(blocked_on_ | also, deadline, cancellation);
  }

  // Ends such a wait as if its event had come.
  void interrupt() { readiness_.interrupt(); }
  void watch_hangup(Cancellation* watcher) { readiness_.watch_hangup(watcher); }
  void end_writing();
  // Makes closing send a reset, which no client takes for the end of a body.
  void reset_on_close();

 private:
  Transfer block_on(Readiness::Event event);
  Transfer after_tls_call(int result, size_t bytes);

  Descriptor descriptor_;
  Readiness readiness_;
  ssl_st* tls_ = nullptr;
  int blocked_on_ = Readiness::kReadable;
  int reads_in_a_row_ = 0;
};

// Drops `count` written bytes from the front of `pieces`.
void drop_written(std::span<std::string_view>& pieces, size_t count);

// The error for a wait that ended without its event.
Error wait_error(Woken woken, std::string_view waiting_for);

}  // namespace warmroute::http
