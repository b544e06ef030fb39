#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lib/http/upstream.h"

struct nghttp2_session;

namespace warmroute::otel {

// The client's end of an HTTP/2 connection, for one request at a time. It reads only during a
// request, so one that was idle may turn out to be closed. After an error it is of no more use.
class Http2Connection {
 public:
  // In lower case, with the pseudo-headers first.
  using RequestHeaders = std::vector<std::pair<std::string, std::string>>;

  struct Reply {
    std::map<std::string, std::string, std::less<>> headers;  // with the trailers
    std::string body;

    std::string_view header(std::string_view name) const;
  };

  Http2Connection(http::Link link, size_t max_reply_bytes);
  Http2Connection(const Http2Connection&) = delete;
  Http2Connection& operator=(const Http2Connection&) = delete;
  ~Http2Connection();

  bool takes_requests() const;

  Task<http::IoResult<Reply>> request(const RequestHeaders& headers, std::string_view body,
                                      TimePoint deadline, Cancellation& cancellation);

 private:
  struct Callbacks;

  // These two never wait. The first gives whether any bytes came.
  http::IoResult<bool> try_read();
  http::IoResult<> try_write();

  http::Link link_;
  const size_t max_reply_bytes_;
  nghttp2_session* session_ = nullptr;
  std::string_view unwritten_;  // in the session's buffer

  // Of the current request.
  int32_t stream_ = 0;
  std::string_view unsent_body_;
  Reply reply_;
  size_t reply_bytes_ = 0;
  bool reply_is_whole_ = false;
  bool stream_is_open_ = false;
};

}  // namespace warmroute::otel
