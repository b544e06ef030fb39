#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "lib/base/result.h"
#include "lib/base/url.h"
#include "lib/http/curl/client.h"
#include "lib/http/curl/library.h"

namespace warmroute::curl {

// One request in libcurl's hands, on the thread that runs `multi`. Destroying it ends the request.
class Transfer {
 public:
  Transfer(const Library& library, CURLM* multi, Request request);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  Result<> start();
  bool has(const CURL* handle) const { return handle == easy_; }
  Result<Reply> finish(CURLcode code);

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    library_.easy_setopt(easy_, option, value);
  }
  void set_message();
  void set_trust();
  Result<> set_proxy(const Url& url);
  // These give false to end the transfer.
  bool take_header(std::string_view line);
  bool take_body(std::string_view piece);

  const Library& library_;
  CURLM* const multi_;
  CURL* const easy_;
  const Request request_;
  curl_slist* header_lines_ = nullptr;
  std::string proxy_address_;  // empty if the first URL is reached directly
  Reply reply_;
  size_t header_bytes_ = 0;
  std::string own_error_;  // why a callback ended the transfer
  char curl_error_[CURL_ERROR_SIZE]{};
};

}  // namespace warmroute::curl
