#pragma once

#include "lib/http/exchange.h"
#include "lib/http/http2/stream.h"

namespace warmroute::http {

class Http2Exchange final : public Exchange {
 public:
  // `cancellation` must watch the stream.
  Http2Exchange(Peer& peer, RequestHead head, Http2Stream& stream, Cancellation& cancellation)
      : Exchange(peer, std::move(head), cancellation), stream_(stream) {}

  void write_if_idle(std::string_view bytes) override;

 private:
  bool has_read_body() const override;
  Task<> invite_body() override;
  Task<IoResult<std::string_view>> receive(std::span<char> into, TimePoint deadline) override;
  void write_head(const Headers& headers, std::optional<uint64_t> content_length) override;
  Task<bool> send_body(std::string_view bytes, bool last) override;

  Http2Stream& stream_;
  uint64_t received_bytes_ = 0;
  bool sends_body_ = true;
};

}  // namespace warmroute::http
