#pragma once

#include <string>

#include "lib/http/reply_writer.h"
#include "protocol/route.h"

namespace warmroute {

// Whether events of the router's own could be added to a reply with this head.
bool opens_event_stream(int status, const http::Headers& headers);

// Lets the head of an event stream go out before it is known how the request will end. A later
// stream continues under that head, and any other reply becomes an error event.
class EarlyHead final : public http::ReplyWriter {
 public:
  EarlyHead(http::ReplyWriter& next, Api api) : next_(&next), api_(api) {}

  // Does nothing if a head has gone already. This one goes out with the next write.
  void open(const http::Headers& headers);
  http::ReplyWriter& next() const { return *next_; }
  // For a writer that passes all on to next().
  void insert(http::ReplyWriter& writer) { next_ = &writer; }
  bool is_open() const { return is_open_; }
  // An error that follows will tell client libraries not to send the request again.
  void forbid_retry() { forbids_retry_ = true; }

  void start_reply(int status, const http::Headers& headers,
                   std::optional<uint64_t> content_length) override;
  Task<bool> write(std::string_view bytes) override;
  Task<bool> finish(std::string_view bytes) override;

 private:
  Task<bool> keep(std::string_view bytes, bool last);

  http::ReplyWriter* next_;
  const Api api_;
  bool is_open_ = false;
  bool forbids_retry_ = false;
  int other_status_ = 0;  // of a later reply that is no stream
  std::string other_body_;
};

}  // namespace warmroute
