#pragma once

#include "lib/http/exchange.h"
#include "lib/http/http2/stream.h"
#include "proxy/gateway.h"
#include "server/picker/ext_proc.h"
#include "server/picker/settings.h"

namespace warmroute {

// Reads the next message of a gateway's call. Its end is an error here.
Task<http::IoResult<ext_proc::ProcessingRequest>> read_processing_request(
    http::Http2Stream& stream, const http::ServerLimits& limits, http::HeadBuilder* head,
    TimePoint deadline, Cancellation* cancellation);

// A request that a gateway carries, made from the messages of one ext_proc call. A reply that is
// written before a pick is the router's own, and one that is written after it is the engine's.
class PickedExchange final : public http::Exchange, public Gateway {
 public:
  // `first` is the message that had the head.
  PickedExchange(http::Peer& peer, http::Http2Stream& stream, const PickerSettings& settings,
                 http::RequestHead head, ext_proc::ProcessingRequest first,
                 Cancellation& cancellation);
  ~PickedExchange() { stream_.watch(nullptr); }

  Task<> send_pick(std::string_view endpoints, const http::Headers& headers,
                   std::span<const std::string_view> body) override;
  Task<const http::ResponseHead*> read_reply_head(Cancellation& cancellation) override;
  Task<std::optional<std::string_view>> read_reply_piece(Cancellation& cancellation) override;
  bool has_read_reply() const override { return reply_end_ != BodyEnd::open; }

  bool has_picked() const { return has_picked_; }
  // Ends the call.
  void conclude();

 private:
  enum class BodyEnd : uint8_t { open, with_head, with_body, with_trailers };

  bool has_read_body() const override { return request_end_ != BodyEnd::open && rest_.empty(); }
  Task<http::IoResult<std::string_view>> receive(std::span<char> into, TimePoint deadline) override;
  void write_head(const http::Headers& headers, std::optional<uint64_t> content_length) override;
  Task<bool> send_body(std::string_view bytes, bool last) override;

  void note_subset(ext_proc::ProcessingRequest& message);
  void keep_own_reply(std::string_view bytes, bool last);
  void send_chunk(ext_proc::Phase phase, std::string_view bytes, bool ends);
  void send(const std::string& message);

  http::Http2Stream& stream_;
  const PickerSettings& settings_;
  bool has_picked_ = false;
  BodyEnd request_end_;
  BodyEnd reply_end_ = BodyEnd::open;
  std::string rest_storage_;
  std::string_view rest_;  // of a chunk of the request that did not fit where it was to go
  http::ResponseHead reply_head_;
  ext_proc::HeaderEdits own_headers_;
  std::string own_body_;
};

}  // namespace warmroute
