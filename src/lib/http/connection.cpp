#include "lib/http/connection.h"

#include "lib/http/head_parser.h"

namespace warmroute::http {
namespace {

using Transfer = Socket::Transfer;

// Small, so that most of a large body is read straight into its own buffer.
constexpr size_t kHeadReadBytes = 8 << 10;

auto lost(Transfer::Status status, const char* when) {
  const char* how =
      status == Transfer::closed ? "the connection was closed " : "the connection was reset ";
  return fail_with(Fault::disconnected, std::string(how) + when);
}

}  // namespace

Transfer Connection::try_read(std::span<char> into) {
  if (unread_.empty()) return socket_.try_read(into);
  size_t count = unread_.copy(into.data(), into.size());
  unread_.erase(0, count);
  if (unread_.empty()) unread_.shrink_to_fit();
  return {Transfer::moved, count};
}

Transfer::Status Connection::peek() {
  if (!unread_.empty()) return Transfer::moved;
  std::span<char> buffer = Loop::current().read_buffer().first(kHeadReadBytes);
  Transfer read = socket_.try_read(buffer);
  put_back({buffer.data(), read.bytes});
  return read.status;
}

Task<IoResult<>> Connection::read_head(Head& head, size_t max_bytes, TimePoint deadline,
                                       Cancellation* cancellation) {
  HeadScanner scanner;
  size_t blank_bytes = 0;
  for (bool needs_more = unread_.empty();; needs_more = true) {
    if (needs_more) {
      std::span<char> buffer = Loop::current().read_buffer().first(kHeadReadBytes);
      Transfer read = socket_.try_read(buffer);
      if (read.status == Transfer::blocked) {
        Woken woken = co_await socket_.unblocked(deadline, cancellation);
        if (woken != Woken::notified) co_return fail(wait_error(woken, "the headers"));
        continue;
      }
      if (read.status != Transfer::moved) co_return lost(read.status, "before the headers ended");
      unread_.append(buffer.data(), read.bytes);
    }
    // Some clients send an empty line after a body.
    size_t blank = std::min(unread_.find_first_not_of("\r\n"), unread_.size());
    unread_.erase(0, blank);
    blank_bytes += blank;
    IoResult<size_t> length = scanner.scan(unread_);
    if (!length) co_return fail(length.error());
    if (blank_bytes + (*length > 0 ? *length : unread_.size()) > max_bytes) {
      co_return fail_with(Fault::too_large,
                          "the headers are larger than " + std::to_string(max_bytes) + " bytes");
    }
    if (*length > 0) {
      head.storage.assign(unread_.data(), unread_.data() + *length);
      unread_.erase(0, *length);
      if (unread_.empty()) unread_.shrink_to_fit();
      co_return IoResult<>();
    }
  }
}

Task<IoResult<std::string_view>> Connection::read_body(BodyDecoder& decoder, TimePoint deadline,
                                                       Cancellation* cancellation,
                                                       std::span<char> into) {
  const bool uses_loop_buffer = into.empty();
  while (!decoder.done()) {
    if (uses_loop_buffer) into = Loop::current().read_buffer();  // lent only until the next wait
    Transfer read = try_read(into);
    if (read.status == Transfer::blocked) {
      Woken woken = co_await socket_.unblocked(deadline, cancellation);
      if (woken != Woken::notified) co_return fail(wait_error(woken, "more of the body"));
    } else if (read.status == Transfer::moved) {
      auto step = decoder.decode(into.first(read.bytes));
      if (!step) co_return fail_with(Fault::malformed, "the chunked framing is broken");
      put_back({into.data() + step->consumed, read.bytes - step->consumed});
      if (step->produced > 0) co_return std::string_view(into.data(), step->produced);
    } else if (read.status == Transfer::failed || !decoder.end_at_close()) {
      co_return lost(read.status, "before the body ended");
    }
  }
  co_return std::string_view();
}

Task<> Connection::linger(TimePoint deadline, Cancellation* cancellation) {
  while (Clock::now() < deadline) {
    Transfer read = try_read(Loop::current().read_buffer());
    if (read.status == Transfer::moved) continue;
    if (read.status != Transfer::blocked) break;
    if (co_await socket_.unblocked(deadline, cancellation) != Woken::notified) break;
  }
}

}  // namespace warmroute::http
