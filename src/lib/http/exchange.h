#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/base/bytes.h"
#include "lib/base/memory_budget.h"
#include "lib/http/message.h"
#include "lib/http/reply_writer.h"
#include "lib/http/server_limits.h"
#include "lib/net/error.h"

namespace warmroute::http {

class Connection;
class Http2Session;
struct ServerCommons;

// Has the last word on each whole reply with a status of 400 or more, whoever wrote it. The type of
// the content is among the reply's headers.
using ErrorEditor = void (*)(const RequestHead& request, Response& reply);

// A client's connection, as its exchanges see it.
struct Peer {
  Connection& connection;
  const ServerLimits& limits;
  ServerCommons* commons;  // may be null
  std::string address;
  ErrorEditor edit_error = nullptr;
  // Fires when the client hangs up during an exchange, or when the server stops waiting for it.
  Cancellation cancellation;
  Http2Session* session = nullptr;  // if it speaks HTTP/2
  bool in_exchange = false;
  bool refuses_keep_alive = false;  // in replies that have not begun
  bool server_stopping = false;
};

// One request and its reply. A derived class carries them, over HTTP/1 or in some other way.
class Exchange : public ReplyWriter {
 public:
  const RequestHead& head() const { return head_; }
  std::string_view peer_address() const { return peer_.address; }
  Cancellation& cancellation() { return cancellation_; }

  // The whole body. Answers "Expect: 100-continue".
  Task<IoResult<Bytes>> read_body();
  // In place of that, the body's next piece, which is empty only at its end. The caller bounds the
  // size. Without `into`, the piece is valid until the caller next waits or reads.
  Task<IoResult<std::string_view>> read_body_piece(std::span<char> into = {});
  // What read_body() charged to the budget. Unless taken, it ends with the exchange.
  MemoryBudget::Charge take_body_charge() { return std::move(body_charge_); }
  // An empty charge to the same budget.
  MemoryBudget::Charge new_charge() const;
  // Counts the refusal, and gives its error.
  Error out_of_budget() const;
  void count_refusal_for_share() const;

  // Headers that the reply will have, whoever writes it.
  Headers& standing_headers() { return standing_headers_; }
  // Sets head().duplex, if the connection can be upgraded. After a 101, that reads what the client
  // sends, write() sends bytes as they are, and a client that hangs up no longer fires the
  // cancellation.
  virtual bool allow_upgrade() { return false; }

  void start_reply(int status, const Headers& headers,
                   std::optional<uint64_t> content_length) final;
  Task<bool> write(std::string_view bytes) final {
    return error_ ? keep_error(bytes, false) : send_body(bytes, false);
  }
  Task<bool> finish(std::string_view bytes = {}) final {
    return error_ ? keep_error(bytes, true) : send_body(bytes, true);
  }
  // Writes without waiting, even while the handler waits elsewhere. Does nothing if earlier bytes
  // are still waiting to be sent. For a reply without a length.
  virtual void write_if_idle(std::string_view /*bytes*/) {}
  // Leaves the reply unterminated, as returning from the handler without finish() does.
  virtual void abort(bool /*reset*/ = false) { broken_ = true; }

  // 0 until a reply has been started.
  int status() const { return status_; }
  // Whether the client hung up, as against being cut off by a server that stops.
  bool client_has_left() const { return cancellation_.cancelled() && !peer_.server_stopping; }

 protected:
  Exchange(Peer& peer, RequestHead head, Cancellation& cancellation);
  ~Exchange() = default;

  virtual bool has_read_body() const = 0;
  // Asks a client that has sent "Expect: 100-continue" for its body.
  virtual Task<> invite_body() { co_return; }
  virtual Task<IoResult<std::string_view>> receive(std::span<char> into, TimePoint deadline) = 0;
  // The head has the standing headers too, and goes out with the next piece of the body.
  virtual void write_head(const Headers& headers, std::optional<uint64_t> content_length) = 0;
  virtual Task<bool> send_body(std::string_view bytes, bool last) = 0;

  bool expects_continue() const;
  // For `receive`: takes from the front of `source`, and copies to `into` unless that is empty.
  static std::string_view take_piece(std::string_view& source, std::span<char> into);

  Peer& peer_;
  RequestHead head_;
  MemoryBudget::Charge body_charge_;
  bool body_read_began_ = false;
  bool finished_ = false;
  bool broken_ = false;

 private:
  Task<bool> keep_error(std::string_view bytes, bool last);

  int status_ = 0;
  Cancellation& cancellation_;
  TimePoint body_deadline_;
  Headers standing_headers_;
  std::unique_ptr<Response> error_;  // held until it is whole, for the editor
};

// The reply to a request that could not be read, in OpenAI's shape.
Response refusal_for(const Error& error, int too_large_status = 413);
// The same, for an error in its head.
Response refusal_for_head(Error error);

// The value of a Date header, valid on this thread until the next call.
std::string_view date_text();

}  // namespace warmroute::http
