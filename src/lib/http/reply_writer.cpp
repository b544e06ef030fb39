#include "lib/http/reply_writer.h"

namespace warmroute::http {

Task<bool> ReplyWriter::respond(Response response) {
  if (!response.content_type.empty()) response.headers.add("Content-Type", response.content_type);
  start_reply(response.status, response.headers, response.body.size());
  co_return co_await finish(response.body);
}

}  // namespace warmroute::http
