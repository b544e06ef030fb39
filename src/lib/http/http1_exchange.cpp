#include "lib/http/http1_exchange.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "lib/http/connection.h"

namespace warmroute::http {
namespace {

// A body that nobody read is skipped up to here; a longer one closes the connection.
constexpr size_t kMaxSkippedBytes = 64 << 10;

}  // namespace

Http1Exchange::Http1Exchange(Peer& peer, RequestHead head)
    : Exchange(peer, std::move(head), peer.cancellation), body_(head_) {}

Task<> Http1Exchange::invite_body() {
  std::string_view interim[] = {"HTTP/1.1 100 Continue\r\n\r\n"};
  co_await send(interim);
}

Task<IoResult<std::string_view>> Http1Exchange::receive(std::span<char> into, TimePoint deadline) {
  return peer_.connection.read_body(body_, deadline, &peer_.cancellation, into);
}

bool Http1Exchange::allow_upgrade() {
  duplex_ = std::make_unique<Duplex>(peer_.connection);
  head_.duplex = duplex_.get();
  return true;
}

void Http1Exchange::write_head(const Headers& headers, std::optional<uint64_t> content_length) {
  constexpr size_t kRoomForOwnLines = 160;
  std::string& out = unsent_;
  out.reserve(headers.text().size() + kRoomForOwnLines);
  out.append("HTTP/1.1 ")
      .append(std::to_string(status()))
      .append(" ")
      .append(reason_phrase(status()));
  out.append("\r\nDate: ").append(date_text()).append("\r\n");
  out.append(headers.text()).append(standing_headers().text());
  if (status() == 101) {
    framing_ = Framing::until_close;
    head_.keep_alive = false;
    // What the client sent before it hung up must still be read.
    peer_.connection.socket().watch_hangup(nullptr);
    out += "\r\n";
    return;
  }
  if (!status_has_body(status())) {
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

void Http1Exchange::abort(bool reset) {
  broken_ = true;
  if (reset || framing_ == Framing::until_close) peer_.connection.socket().reset_on_close();
}

Task<bool> Http1Exchange::send_body(std::string_view bytes, bool last) {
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
  co_return co_await (status() == 101 ? send_upgraded(head, bytes) : send(pieces));
}

Task<bool> Http1Exchange::send_upgraded(std::string_view head, std::string_view bytes) {
  std::string joined;
  if (!head.empty()) bytes = joined.append(head).append(bytes);
  if (!broken_ &&
      !co_await duplex_->write(bytes, peer_.limits.send_silence_timeout, peer_.cancellation)) {
    abort(true);
  }
  co_return !broken_;
}

void Http1Exchange::write_if_idle(std::string_view bytes) {
  if (is_sending_ || finished_ || broken_) return;
  if (!is_backed_up_) {
    unsent_ +=
        framing_ == Framing::chunked ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : bytes;
  }
  const std::string_view pieces[] = {unsent_};
  unsent_.erase(0, peer_.connection.socket().try_write(pieces).bytes);
  is_backed_up_ = !unsent_.empty();
}

Task<bool> Http1Exchange::send(std::span<std::string_view> pieces) {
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

Task<bool> Http1Exchange::conclude() {
  if (!finished_) abort();
  if (broken_) co_return false;
  body_charge_.resize(0);
  if (!head_.keep_alive) {
    peer_.connection.socket().end_writing();
    if (!body_.done() || status() == 101 || peer_.connection.peek() == Socket::Transfer::moved) {
      co_await peer_.connection.linger(Clock::now() + kLingerTime, &peer_.cancellation);
    }
    co_return false;
  }
  while (!body_.done()) {
    if (!co_await read_body_piece()) co_return false;
  }
  co_return !peer_.server_stopping;
}

}  // namespace warmroute::http
