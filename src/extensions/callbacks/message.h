#pragma once

#include <optional>
#include <string>

#include "lib/json/json_builder.h"
#include "proxy/call.h"
#include "proxy/reply_capture.h"

// The JSON that a callback gets and gives, as docs/callbacks.md describes it.
namespace warmroute {

// What the messages of one call say of its request. It can go to another thread.
struct CalledRequest {
  CalledRequest(const Call& call, Request body);

  // About what it adds to a message.
  size_t sent_bytes() const;

  Request request;
  JsonObjectBuilder members;  // all but the body
};

struct CalledReply {
  explicit CalledReply(ReplyCapture& capture);

  JsonObjectBuilder members;
  std::string content_encoding;
  std::optional<std::string> body;  // nothing if it was too long
};

// These take time in step with the bodies.
std::string pre_request_message(const CalledRequest& request);
std::string post_request_message(const CalledRequest& request, const CalledReply& reply,
                                 size_t max_decoded_bytes);

struct CallbackAnswer {
  std::optional<http::Response> response;  // it ends the request
  bool wants_post_request = true;
};

Result<CallbackAnswer> read_answer(std::string_view body);

}  // namespace warmroute
