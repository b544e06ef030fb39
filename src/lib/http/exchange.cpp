#include "lib/http/exchange.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <utility>

#include "lib/base/text.h"
#include "lib/http/connection.h"
#include "lib/http/server_commons.h"
#include "lib/json/error_body.h"

namespace warmroute::http {
namespace {

// A claimed length gets this much memory before its bytes have come.
constexpr size_t kTrustedLengthBytes = 128 << 10;
constexpr size_t kFirstChunkedBytes = 16 << 10;
// A body that nobody read is skipped up to here; a longer one closes the connection.
constexpr size_t kMaxSkippedBytes = 64 << 10;
// A longer error is sent as it is.
constexpr size_t kMaxEditedErrorBytes = 64 << 10;
constexpr Duration kLingerTime = std::chrono::seconds(2);

std::string_view date_header() {
  thread_local time_t cached_second = 0;
  thread_local char text[48];
  thread_local size_t size = 0;
  if (time_t now = std::time(nullptr); now != cached_second) {
    tm utc{};
    size = std::strftime(text, sizeof text, "Date: %a, %d %b %Y %T GMT\r\n", gmtime_r(&now, &utc));
    cached_second = now;
  }
  return {text, size};
}

auto body_too_large(size_t limit) {
  return fail_with(Fault::too_large,
                   "the body is larger than " + std::to_string(limit) + " bytes (--max-body-size)");
}

}  // namespace

Exchange::Exchange(Peer& peer, RequestHead head)
    : peer_(peer), head_(std::move(head)), body_(head_), body_charge_(new_charge()) {}

MemoryBudget::Charge Exchange::new_charge() const {
  return MemoryBudget::Charge(peer_.commons != nullptr ? &peer_.commons->bodies : nullptr);
}

Error Exchange::out_of_budget() const {
  peer_.commons->shed_for_memory.add();
  return {Fault::exhausted, "the router holds too many request bodies (--max-buffered-size)"};
}

void Exchange::count_refusal_for_share() const { peer_.commons->shed_for_share.add(); }

bool Exchange::expects_continue() const {
  return !head_.http_1_0 && equals_ignoring_case(head_.find("expect").value_or(""), "100-continue");
}

Task<IoResult<Bytes>> Exchange::read_body() {
  const size_t limit = peer_.limits.max_body_bytes;
  if (head_.content_length > limit) co_return body_too_large(limit);
  // A body that cannot fit is refused before it is sent. One that can is charged only as it comes,
  // or clients that merely announce bodies could use the budget up.
  if (!new_charge().resize(head_.content_length.value_or(0))) co_return fail(out_of_budget());
  Bytes body;
  const size_t first_capacity = head_.chunked ? kFirstChunkedBytes : kTrustedLengthBytes;
  const size_t last_capacity = head_.content_length.value_or(limit + 1);
  while (!body_.done()) {
    if (body.spare().empty()) {
      const size_t capacity = std::min(std::max(body.size() * 2, first_capacity), last_capacity);
      if (!body_charge_.resize(capacity)) {
        body_charge_.resize(0);
        co_return fail(out_of_budget());
      }
      body.reserve(capacity);
    }
    auto piece = co_await read_body_piece(body.spare());
    if (!piece) co_return fail(piece.error());
    body.commit(piece->size());
    if (body.size() > limit) co_return body_too_large(limit);
  }
  co_return body;
}

Task<IoResult<std::string_view>> Exchange::read_body_piece(std::span<char> into) {
  if (!std::exchange(body_read_began_, true)) {
    body_deadline_ = deadline_after(Clock::now(), peer_.limits.body_timeout);
    if (status_ == 0 && !body_.done() && expects_continue()) {
      std::string_view interim[] = {"HTTP/1.1 100 Continue\r\n\r\n"};
      co_await send(interim);
    }
  }
  auto piece =
      co_await peer_.connection.read_body(body_, body_deadline_, &peer_.cancellation, into);
  if (!piece && piece.error().fault == Fault::timed_out)
    piece.error().cause += " (--client-body-timeout)";
  co_return piece;
}

void Exchange::allow_upgrade() {
  duplex_ = std::make_unique<Duplex>(peer_.connection);
  head_.duplex = duplex_.get();
}

void Exchange::start_reply(int status, const Headers& headers,
                           std::optional<uint64_t> content_length) {
  if (status < 400 || peer_.edit_error == nullptr || !content_length ||
      *content_length > kMaxEditedErrorBytes) {
    return write_head(status, headers, content_length);
  }
  status_ = status;
  error_ = std::make_unique<Response>(Response{status, {}, {}, headers});
  const Headers standing = std::exchange(standing_headers_, {});
  for (const Header& header : standing.list()) error_->headers.add(header.name, header.value);
}

Task<bool> Exchange::keep_error(std::string_view bytes, bool last) {
  error_->body += bytes;
  if (!last) co_return true;
  const std::unique_ptr<Response> error = std::move(error_);
  peer_.edit_error(head_, *error);
  write_head(error->status, error->headers, error->body.size());
  co_return co_await send_body(error->body, true);
}

void Exchange::write_head(int status, const Headers& headers,
                          std::optional<uint64_t> content_length) {
  constexpr size_t kRoomForOwnLines = 160;
  status_ = status;
  std::string& out = unsent_;
  out.reserve(headers.text().size() + kRoomForOwnLines);
  out.append("HTTP/1.1 ").append(std::to_string(status)).append(" ").append(reason_phrase(status));
  out.append("\r\n").append(date_header()).append(headers.text()).append(standing_headers_.text());
  if (status == 101) {
    framing_ = Framing::until_close;
    head_.keep_alive = false;
    // What the client sent before it hung up must still be read.
    peer_.connection.socket().watch_hangup(nullptr);
    out += "\r\n";
    return;
  }
  if (!status_has_body(status)) {
    framing_ = Framing::no_body;
  } else if (content_length) {
    out.append("Content-Length: ").append(std::to_string(*content_length)).append("\r\n");
  } else if (head_.http_1_0) {
    framing_ = Framing::until_close;
  } else {
    framing_ = Framing::chunked;
    out += "Transfer-Encoding: chunked\r\n";
  }
  if (head_.method == "HEAD") framing_ = Framing::no_body;

  bool can_reach_next_request =
      body_.done() || (!body_read_began_ && !head_.chunked &&
                       head_.content_length <= kMaxSkippedBytes && !expects_continue());
  head_.keep_alive &=
      can_reach_next_request && !peer_.refuses_keep_alive && framing_ != Framing::until_close;
  if (!head_.keep_alive) {
    out += "Connection: close\r\n";
  } else if (head_.http_1_0) {
    out += "Connection: keep-alive\r\n";
  }
  out += "\r\n";
}

void Exchange::abort(bool reset) {
  broken_ = true;
  if (reset || framing_ == Framing::until_close) peer_.connection.socket().reset_on_close();
}

Task<bool> Exchange::send_body(std::string_view bytes, bool last) {
  const std::string head = std::exchange(unsent_, {});
  is_backed_up_ = false;
  if (framing_ == Framing::no_body) bytes = {};
  std::string_view pieces[] = {head, {}, bytes, {}, {}};
  char size_line[20];
  if (framing_ == Framing::chunked && !bytes.empty()) {
    char* end = std::to_chars(size_line, std::end(size_line), bytes.size(), 16).ptr;
    pieces[1] = {size_line, std::copy_n("\r\n", 2, end)};
    pieces[3] = "\r\n";
  }
  if (framing_ == Framing::chunked && last) pieces[4] = "0\r\n\r\n";
  finished_ = last;
  co_return co_await (status_ == 101 ? send_upgraded(head, bytes) : send(pieces));
}

Task<bool> Exchange::send_upgraded(std::string_view head, std::string_view bytes) {
  std::string joined;
  if (!head.empty()) bytes = joined.append(head).append(bytes);
  if (!broken_ &&
      !co_await duplex_->write(bytes, peer_.limits.send_silence_timeout, peer_.cancellation)) {
    abort(true);
  }
  co_return !broken_;
}

void Exchange::write_if_idle(std::string_view bytes) {
  if (is_sending_ || finished_ || broken_) return;
  if (!is_backed_up_) {
    unsent_ +=
        framing_ == Framing::chunked ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : bytes;
  }
  const std::string_view pieces[] = {unsent_};
  unsent_.erase(0, peer_.connection.socket().try_write(pieces).bytes);
  is_backed_up_ = !unsent_.empty();
}

Task<bool> Exchange::send(std::span<std::string_view> pieces) {
  Socket& socket = peer_.connection.socket();
  std::string backlog;
  std::string_view backlog_piece;
  for (drop_written(pieces, 0); !pieces.empty() && !broken_;) {
    Socket::Transfer written = socket.try_write(pieces);
    if (written.status == Socket::Transfer::moved) {
      drop_written(pieces, written.bytes);
      continue;
    }
    broken_ = written.status != Socket::Transfer::blocked;
    if (broken_) break;
    // The pieces may lie in the thread's read buffer, which others use while this waits.
    if (backlog.empty()) {
      for (std::string_view piece : pieces) backlog += piece;
      backlog_piece = backlog;
      pieces = {&backlog_piece, 1};
    }
    TimePoint deadline = deadline_after(Clock::now(), peer_.limits.send_silence_timeout);
    is_sending_ = true;
    if (co_await socket.unblocked(deadline, &peer_.cancellation) != Woken::notified) abort(true);
    is_sending_ = false;
  }
  co_return !broken_;
}

Task<bool> Exchange::conclude() {
  if (!finished_) abort();
  if (broken_) co_return false;
  body_charge_.resize(0);
  if (!head_.keep_alive) {
    peer_.connection.socket().end_writing();
    if (!body_.done() || status_ == 101 || peer_.connection.peek() == Socket::Transfer::moved) {
      co_await peer_.connection.linger(Clock::now() + kLingerTime, &peer_.cancellation);
    }
    co_return false;
  }
  while (!body_.done()) {
    if (!co_await read_body_piece()) co_return false;
  }
  co_return !peer_.server_stopping;
}

Response refusal_for(const Error& error, int too_large_status) {
  const bool busy = error.fault == Fault::exhausted;
  Response response{busy ? 503 : 400};
  if (error.fault == Fault::too_large) response.status = too_large_status;
  if (error.fault == Fault::timed_out) response.status = 408;
  response.body = error_body(response.status, busy ? "router_overloaded" : "invalid_request_error",
                             "The request cannot be read: " + error.cause + ".");
  if (busy) response.headers.add("Retry-After", "1");
  return response;
}

}  // namespace warmroute::http
