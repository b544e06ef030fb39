#pragma once

#include "lib/http/body_decoder.h"
#include "lib/http/duplex.h"
#include "lib/http/exchange.h"

namespace warmroute::http {

class Http1Exchange final : public Exchange {
 public:
  Http1Exchange(Peer& peer, RequestHead head);

  bool allow_upgrade() override;
  void write_if_idle(std::string_view bytes) override;
  void abort(bool reset = false) override;

  // Readies the connection for its next request. False if it must close.
  Task<bool> conclude();

 private:
  enum class Framing { no_body, counted, chunked, until_close };

  bool has_read_body() const override { return body_.done(); }
  Task<> invite_body() override;
  Task<IoResult<std::string_view>> receive(std::span<char> into, TimePoint deadline) override;
  void write_head(const Headers& headers, std::optional<uint64_t> content_length) override;
  Task<bool> send_body(std::string_view bytes, bool last) override;
  Task<bool> send_upgraded(std::string_view head, std::string_view bytes);
  Task<bool> send(std::span<std::string_view> pieces);

  BodyDecoder body_;
  std::unique_ptr<Duplex> duplex_;
  std::string unsent_;  // goes out before the next piece of the body
  Framing framing_ = Framing::counted;
  bool is_sending_ = false;
  bool is_backed_up_ = false;  // write_if_idle has left bytes unsent
};

}  // namespace warmroute::http
