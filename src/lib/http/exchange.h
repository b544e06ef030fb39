#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/base/bytes.h"
#include "lib/base/memory_budget.h"
#include "lib/http/body_decoder.h"
#include "lib/http/duplex.h"
#include "lib/http/message.h"
#include "lib/http/reply_writer.h"
#include "lib/http/server_limits.h"
#include "lib/net/error.h"

namespace warmroute::http {

class Connection;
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
  bool in_exchange = false;
  bool refuses_keep_alive = false;  // in replies that have not begun
  bool server_stopping = false;
};

// One request and its reply.
class Exchange final : public ReplyWriter {
 public:
  Exchange(Peer& peer, RequestHead head);

  const RequestHead& head() const { return head_; }
  std::string_view peer_address() const { return peer_.address; }
  Cancellation& cancellation() { return peer_.cancellation; }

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

  // Sets head().duplex. After a 101, that reads what the client sends, write() sends bytes as they
  // are, and a client that hangs up no longer fires the cancellation.
  void allow_upgrade();

  void start_reply(int status, const Headers& headers,
                   std::optional<uint64_t> content_length) override;
  Task<bool> write(std::string_view bytes) override {
    return error_ ? keep_error(bytes, false) : send_body(bytes, false);
  }
  Task<bool> finish(std::string_view bytes = {}) override {
    return error_ ? keep_error(bytes, true) : send_body(bytes, true);
  }
  // Writes without waiting, even while the handler waits elsewhere. Does nothing if earlier bytes
  // are still waiting to be sent. For a reply without a length.
  void write_if_idle(std::string_view bytes);
  // Leaves the reply unterminated, as returning from the handler without finish() does.
  void abort(bool reset = false);

  // 0 until a reply has been started.
  int status() const { return status_; }
  // Whether the client hung up, as against being cut off by a server that stops.
  bool client_has_left() const { return peer_.cancellation.cancelled() && !peer_.server_stopping; }

 private:
  friend class Server;
  enum class Framing { no_body, counted, chunked, until_close };

  bool expects_continue() const;
  void write_head(int status, const Headers& headers, std::optional<uint64_t> content_length);
  Task<bool> keep_error(std::string_view bytes, bool last);
  Task<bool> send_body(std::string_view bytes, bool last);
  Task<bool> send_upgraded(std::string_view head, std::string_view bytes);
  Task<bool> send(std::span<std::string_view> pieces);
  // Readies the connection for its next request. False if it must close.
  Task<bool> conclude();

  Peer& peer_;
  RequestHead head_;
  BodyDecoder body_;
  MemoryBudget::Charge body_charge_;
  TimePoint body_deadline_;
  Headers standing_headers_;
  std::unique_ptr<Duplex> duplex_;
  std::unique_ptr<Response> error_;  // held until it is whole, for the editor
  std::string unsent_;               // goes out before the next piece of the body
  Framing framing_ = Framing::counted;
  int status_ = 0;
  bool body_read_began_ = false;
  bool is_sending_ = false;
  bool is_backed_up_ = false;  // write_if_idle has left bytes unsent
  bool finished_ = false;
  bool broken_ = false;
};

// The reply to a request that could not be read, in OpenAI's shape.
Response refusal_for(const Error& error, int too_large_status = 413);

}  // namespace warmroute::http
