#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/http/message.h"
#include "lib/net/error.h"

namespace warmroute::http {

// Makes a head from a list of headers in HTTP/2's form, in which `:method`, `:path`, `:authority`
// and `:status` are headers too. It refuses what could not be passed on over HTTP/1.
class HeadBuilder {
 public:
  explicit HeadBuilder(size_t max_bytes) : max_bytes_(max_bytes) {}

  void add(std::string_view name, std::string_view value);

  // Call one of these, once.
  IoResult<RequestHead> take_request(bool has_body);
  IoResult<ResponseHead> take_response();

 private:
  struct Sizes {
    size_t name;
    size_t value;
  };

  void append(std::string_view name, std::string_view value);
  // Gives the headers whose names start with a colon.
  IoResult<Head> fill(Head& head);

  size_t max_bytes_;
  size_t bytes_ = 0;
  std::vector<char> storage_;
  std::vector<Sizes> sizes_;
  std::string cookies_;  // HTTP/1 allows only one such header
};

}  // namespace warmroute::http
