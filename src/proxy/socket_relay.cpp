#include "proxy/socket_relay.h"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "lib/async/task_group.h"
#include "lib/http/duplex.h"
#include "lib/http/websocket.h"
#include "lib/telemetry/log.h"
#include "protocol/realtime.h"
#include "proxy/reply_headers.h"

namespace warmroute {
namespace {

namespace websocket = http::websocket;
using websocket::Opcode;

// How long the server has to finish once the client has gone.
constexpr Duration kTimeToCloseSocket = std::chrono::seconds(2);
// A longer frame is passed on unread.
constexpr size_t kMaxRenamedFrameBytes = 64 << 10;

class SocketRelay {
 public:
  SocketRelay(Forwarding& forwarding, Attempt& attempt, http::Reply& reply,
              const RelayOptions& options, SocketModel model, Cancellation& cancellation)
      : forwarding_(forwarding),
        attempt_(attempt),
        options_(options),
        model_(std::move(model)),
        server_(reply.connection()),
        ending_(&cancellation) {}

  Task<> run(const http::ResponseHead& head) {
    const Call& call = forwarding_.call;
    http::Headers headers =
        relayed_headers(head, call, options_.server_id, options_.hidden_headers);
    headers.add("Upgrade", "websocket").add("Connection", "Upgrade");
    report_usage();
    if (forwarding_.on_commit) forwarding_.on_commit(attempt_.so_far());
    forwarding_.held.reset();
    out_.start_reply(101, headers, std::nullopt);
    if (!co_await out_.write({})) co_return;

    TaskGroup upward;
    upward.spawn(pass_to_server());
    co_await pass_to_client();
    ending_.cancel();
    co_await upward.join();

    const std::optional<http::Error> error = verdict_error();
    report_usage();
    attempt_.end(error);
    if (error && error->fault != http::Fault::cancelled) {
      log::warning("The reply to request {} broke off: {}", call.id, error->cause);
    }
    co_await out_.finish(closing_frame(error));
  }

 private:
  Task<> pass_to_client() {
    for (;;) {
      const auto piece = co_await server_.read(ending_);
      if (!piece) co_return note_loss(piece.error());
      if (piece->empty())
        co_return note_loss({http::Fault::disconnected, "the connection was closed"});
      for (std::string_view rest = *piece; !rest.empty();) scan_from_server(rest);
      if (!co_await out_.write(*piece)) co_return note_end_of_client();
    }
  }

  Task<> pass_to_server() {
    for (;;) {
      const auto piece = co_await client_.read(ending_);
      if (ending_.cancelled()) co_return;
      if (!piece || piece->empty()) break;
      std::string renamed;
      for (std::string_view rest = *piece; !rest.empty();) scan_from_client(rest, renamed);
      const auto written =
          co_await server_.write(renames() ? renamed : *piece, options_.silence_timeout, ending_);
      if (written) continue;
      note_loss(written.error());
      // After a reset, the server's last frames may still be waiting to be read.
      if (written.error().fault == http::Fault::timed_out) ending_.cancel();
      co_return;
    }
    note_end_of_client();
    server_.end_writing();
    co_await sleep_for(kTimeToCloseSocket, &ending_);
    ending_.cancel();
  }

  void scan_from_server(std::string_view& bytes) {
    const auto step = from_server_.take(bytes);
    const websocket::Frame* frame = from_server_.frame();
    if (frame == nullptr) return;
    if (frame->opcode == Opcode::close) note_server_close(step.payload);
    if (frame->is_control()) return;
    if (frame->opcode != Opcode::continuation) is_in_text_ = frame->opcode == Opcode::text;
    if (!is_in_text_) return;
    usage_.feed(step.payload);
    if (step.ends_frame && frame->is_last) usage_.end_event();
  }

  void note_server_close(std::string_view payload) {
    if (!server_close_code_) server_close_code_.emplace();
    *server_close_code_ += payload.substr(0, 2 - server_close_code_->size());
  }

  bool renames() const { return model_.asked != model_.sent; }

  // If the model is renamed, `renamed` gets what is to be sent.
  void scan_from_client(std::string_view& bytes, std::string& renamed) {
    const auto step = from_client_.take(bytes);
    const websocket::Frame* frame = from_client_.frame();
    client_closed_first_ |=
        frame != nullptr && frame->opcode == Opcode::close && !server_close_code_;
    if (!renames()) return;
    held_frame_ += step.raw;
    if (frame == nullptr) return;
    if (frame->opcode == Opcode::text && frame->is_last && frame->size <= kMaxRenamedFrameBytes) {
      if (!step.ends_frame) return;
      const std::string event = websocket::masked(
          std::string_view(held_frame_).substr(held_frame_.size() - frame->size), frame->mask);
      if (const auto changed = rename_session_model(event, model_.asked, model_.sent)) {
        held_frame_ = websocket::encode(Opcode::text, *changed, frame->mask);
      }
    }
    renamed += std::exchange(held_frame_, {});
  }

  // The side that went first is the cause of the end.
  void note_loss(const http::Error& error) {
    if (!first_loss_) first_loss_ = error;
  }
  void note_end_of_client() { note_loss({http::Fault::cancelled, "the client left"}); }

  // Nothing if the socket was closed in good order.
  std::optional<http::Error> verdict_error() const {
    if (client_closed_first_) return std::nullopt;
    if (!server_close_code_) return first_loss_;
    if (server_close_code_->size() < 2) return std::nullopt;
    const int code = static_cast<uint8_t>((*server_close_code_)[0]) << 8 |
                     static_cast<uint8_t>((*server_close_code_)[1]);
    if (code != websocket::kInternalError) return std::nullopt;
    return http::Error{http::Fault::disconnected, "the socket was closed with an internal error"};
  }

  // Tells the client why, unless the server has done so or was in the middle of a frame.
  std::string closing_frame(const std::optional<http::Error>& error) const {
    if (!error || server_close_code_ || !from_server_.between_frames()) return "";
    if (forwarding_.call.cancellation.cancelled()) {
      return websocket::close_frame(websocket::kGoingAway, "The router is stopping.");
    }
    if (error->fault == http::Fault::cancelled) return "";
    return websocket::close_frame(websocket::kInternalError,
                                  "The engine failed: " + error->cause + ".");
  }

  // To the attempt, a socket is a stream whose events are its running totals.
  void report_usage() {
    const Usage usage = usage_.total();
    attempt_.on_body(
        fmt::format("data: {{\"usage\":{{\"input_tokens\":{},\"output_tokens\":{}}}}}\n\n",
                    *usage.prompt_tokens, *usage.output_tokens),
        Clock::now());
  }

  Forwarding& forwarding_;
  Attempt& attempt_;
  const RelayOptions& options_;
  const SocketModel model_;
  EarlyHead& out_ = forwarding_.out;
  http::Duplex& client_ = *forwarding_.call.head.duplex;
  http::Duplex server_;
  Cancellation ending_;

  websocket::FrameScanner from_client_;
  websocket::FrameScanner from_server_;
  std::string held_frame_;  // the client's, until it is whole
  bool is_in_text_ = false;
  RealtimeUsage usage_;
  bool client_closed_first_ = false;
  std::optional<std::string> server_close_code_;  // its two bytes
  std::optional<http::Error> first_loss_;
};

}  // namespace

Task<bool> relay_socket(Forwarding& forwarding, Attempt& attempt, http::Reply& reply,
                        const RelayOptions& options, SocketModel model,
                        Cancellation& cancellation) {
  if (!reply.head().lists("upgrade", "websocket")) {
    attempt.end(http::Error{http::Fault::malformed, "it upgraded to another protocol"});
    co_return false;
  }
  SocketRelay relay(forwarding, attempt, reply, options, std::move(model), cancellation);
  co_await relay.run(reply.head());
  co_return true;
}

}  // namespace warmroute
