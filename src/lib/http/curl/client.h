#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/base/clock.h"
#include "lib/base/result.h"
#include "lib/http/message.h"

namespace warmroute::curl {

enum class Method { get, head, post };

struct Request {
  Method method = Method::get;
  std::string url;
  http::Headers headers;  // Authorization goes only to the URL's own scheme, host and port
  std::string body;
  Duration timeout = std::chrono::seconds(10);  // in all
  size_t max_reply_bytes = 16 << 20;
  int max_redirects = 0;  // none is followed from https to http
};

struct Reply {
  int status = 0;
  std::vector<http::Headers> hops;  // the headers of each redirect, then those of the answer
  std::string body;
};

// Calls services outside the cluster, off the request path. It obeys HTTPS_PROXY and its kin, and
// trusts the system's roots. libcurl runs on a thread of its own, which starts with the first call.
class Client {
 public:
  Client();
  // Every fetch must have ended.
  ~Client();

  // For one loop only. The caller bounds how many run at once. No error quotes a URL or a password.
  Task<Result<Reply>> fetch(Request request, Cancellation& cancellation);

 private:
  class Thread;
  std::unique_ptr<Thread> thread_;
};

// Says now what would stop every call to this URL: a missing libcurl, or a bad proxy. Blocks.
Result<> check_usable(const std::string& url);

}  // namespace warmroute::curl
