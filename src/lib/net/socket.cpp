#include "lib/net/socket.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "lib/base/file.h"

namespace warmroute::http {
namespace {

// One fast peer must not keep the loop from the others.
constexpr int kMaxReadsInARow = 16;
constexpr size_t kTlsRecordBytes = 16 << 10;
// Up to here a copy and send() cost less than sendmsg().
constexpr size_t kSmallWriteBytes = 4 << 10;
constexpr size_t kMaxPiecesPerWrite = 32;

size_t gather(std::span<const std::string_view> pieces, std::span<char> into) {
  size_t size = 0;
  for (std::string_view piece : pieces) size += piece.copy(into.data() + size, into.size() - size);
  return size;
}

// Common reads and writes call syscall() directly, to skip libc's checks for thread cancellation.
ssize_t send_pieces(int descriptor, std::span<const std::string_view> pieces) {
  size_t total = 0;
  for (std::string_view piece : pieces) total += piece.size();
  if (total <= kSmallWriteBytes) {
    char joined[kSmallWriteBytes];
    return syscall(SYS_sendto, descriptor, joined, gather(pieces, joined), MSG_NOSIGNAL, nullptr,
                   0);
  }
  iovec vectors[kMaxPiecesPerWrite];
  msghdr message{};
  message.msg_iov = vectors;
  for (std::string_view piece : pieces.first(std::min(pieces.size(), kMaxPiecesPerWrite))) {
    vectors[message.msg_iovlen++] = {const_cast<char*>(piece.data()), piece.size()};
  }
  return ::sendmsg(descriptor, &message, MSG_NOSIGNAL);
}

Error connect_error(int number) {
  bool ours = number == EADDRNOTAVAIL || number == ENOBUFS || number == ENOMEM;
  return {ours ? Fault::exhausted : Fault::unreachable, system_error_text(number)};
}

Error connect_wait_error(Woken woken) {
  Error error = wait_error(woken, "the connection");
  if (error.fault == Fault::timed_out) error.fault = Fault::unreachable;
  return error;
}

}  // namespace

Socket::Socket(Descriptor descriptor)
    : descriptor_(std::move(descriptor)), readiness_(descriptor_.number()) {}

Socket::~Socket() { SSL_free(tls_); }

Task<IoResult<>> Socket::connect(Address address, TimePoint deadline, Cancellation* cancellation) {
  int error = ::connect(descriptor_.number(), &address.any, address.size()) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    Woken woken = co_await readiness_.wait(Readiness::kWritable, deadline, cancellation);
    if (woken != Woken::notified) co_return fail(connect_wait_error(woken));
    socklen_t size = sizeof error;
    getsockopt(descriptor_.number(), SOL_SOCKET, SO_ERROR, &error, &size);
  }
  if (error != 0) co_return fail(connect_error(error));
  readiness_.mark_drained();
  co_return IoResult<>();
}

Task<IoResult<>> Socket::start_client_tls(const TlsContext& context, const std::string& host,
                                          TimePoint deadline, Cancellation* cancellation) {
  tls_ = SSL_new(context.native());
  if (tls_ == nullptr) co_return fail_with(Fault::exhausted, take_tls_error());
  SSL_set_fd(tls_, descriptor_.number());
  const std::string& name = context.server_name().empty() ? host : context.server_name();
  if (Address::from_literal(name)) {
    X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_), name.c_str());
  } else {
    SSL_set_tlsext_host_name(tls_, name.c_str());
    SSL_set1_host(tls_, name.c_str());
  }
  for (;;) {
    ERR_clear_error();
    Transfer step = after_tls_call(SSL_connect(tls_), 0);
    if (step.status == Transfer::moved) co_return IoResult<>();
    if (step.status != Transfer::blocked) break;
    Woken woken = co_await unblocked(deadline, cancellation);
    if (woken != Woken::notified) co_return fail(connect_wait_error(woken));
  }
  std::string cause = "TLS: " + take_tls_error();
  if (long verdict = SSL_get_verify_result(tls_); verdict != X509_V_OK) {
    cause.append(": ").append(X509_verify_cert_error_string(verdict));
  }
  co_return fail_with(Fault::unreachable, std::move(cause));
}

void Socket::start_server_tls(const TlsContext& context) {
  tls_ = SSL_new(context.native());
  if (tls_ == nullptr) throw std::bad_alloc();
  SSL_set_fd(tls_, descriptor_.number());
  SSL_set_accept_state(tls_);
}

Socket::Transfer Socket::try_read(std::span<char> into) {
  // OpenSSL may hold decrypted bytes or need to write, even though the socket is not readable.
  bool tls_has_work = tls_ != nullptr && (SSL_pending(tls_) > 0 || SSL_want_write(tls_));
  if (!tls_has_work && (!readiness_.maybe_readable() || ++reads_in_a_row_ > kMaxReadsInARow)) {
    return block_on(Readiness::kReadable);
  }
  if (tls_ != nullptr) {
    size_t bytes = 0;
    ERR_clear_error();
    int result = SSL_read_ex(tls_, into.data(), into.size(), &bytes);
    return after_tls_call(result, bytes);
  }
  ssize_t bytes =
      syscall(SYS_recvfrom, descriptor_.number(), into.data(), into.size(), 0, nullptr, nullptr);
  if (bytes == 0) return {Transfer::closed};
  if (bytes < 0)
    return errno == EAGAIN ? block_on(Readiness::kReadable) : Transfer{Transfer::failed};
  if (static_cast<size_t>(bytes) < into.size()) readiness_.mark_drained();
  return {Transfer::moved, static_cast<size_t>(bytes)};
}

Socket::Transfer Socket::try_write(std::span<const std::string_view> pieces) {
  if (tls_ != nullptr) {
    char record[kTlsRecordBytes];
    size_t bytes = 0;
    ERR_clear_error();
    int result = SSL_write_ex(tls_, record, gather(pieces, record), &bytes);
    return after_tls_call(result, bytes);
  }
  ssize_t bytes = send_pieces(descriptor_.number(), pieces);
  if (bytes >= 0) return {Transfer::moved, static_cast<size_t>(bytes)};
  return errno == EAGAIN ? block_on(Readiness::kWritable) : Transfer{Transfer::failed};
}

void Socket::end_writing() {
  if (tls_ != nullptr) SSL_shutdown(tls_);
  ::shutdown(descriptor_.number(), SHUT_WR);
}

void Socket::reset_on_close() {
  linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(descriptor_.number(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

Socket::Transfer Socket::block_on(Readiness::Event event) {
  if (event == Readiness::kReadable) {
    readiness_.mark_drained();
    reads_in_a_row_ = 0;
  }
  blocked_on_ = event;
  return {Transfer::blocked};
}

Socket::Transfer Socket::after_tls_call(int result, size_t bytes) {
  switch (SSL_get_error(tls_, result)) {
    case SSL_ERROR_NONE:
      return {Transfer::moved, bytes};
    case SSL_ERROR_WANT_READ:
      return block_on(Readiness::kReadable);
    case SSL_ERROR_WANT_WRITE:
      return block_on(Readiness::kWritable);
    case SSL_ERROR_ZERO_RETURN:
      return {Transfer::closed};
    default:
      return {Transfer::failed};
  }
}

void drop_written(std::span<std::string_view>& pieces, size_t count) {
  while (!pieces.empty() && count >= pieces.front().size()) {
    count -= pieces.front().size();
    pieces = pieces.subspan(1);
  }
  if (!pieces.empty()) pieces.front().remove_prefix(count);
}

Error wait_error(Woken woken, std::string_view waiting_for) {
  if (woken == Woken::cancelled) return {Fault::cancelled, "the request was cancelled"};
  return {Fault::timed_out, "timed out waiting for " + std::string(waiting_for)};
}

}  // namespace warmroute::http
