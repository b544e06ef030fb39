#pragma once

#include <string>

#include "lib/base/memory_budget.h"
#include "lib/http/reply_writer.h"

namespace warmroute {

// Keeps a reply, up to a bound.
class ReplyCapture final : public http::ReplyWriter {
 public:
  // Stands in place of a client, and leaves when the reply passes the bound.
  explicit ReplyCapture(size_t max_bytes) : max_bytes_(max_bytes) {}
  // Stands before `next`. A reply for which `budget`
  // has no room counts as too long.
  ReplyCapture(http::ReplyWriter& next, size_t max_bytes, MemoryBudget* budget = nullptr)
      : max_bytes_(max_bytes), charge_(budget), next_(&next) {}

  void start_reply(int status, const http::Headers& headers,
                   std::optional<uint64_t> content_length) override;
  Task<bool> write(std::string_view bytes) override;
  Task<bool> finish(std::string_view bytes) override;

  int status() const { return status_; }  // 0 until the reply starts
  const http::Headers& headers() const { return headers_; }
  bool finished() const { return finished_; }
  bool too_long() const { return too_long_; }
  // Empty if it was too long.
  std::string& body() { return body_; }

 private:
  void keep(std::string_view bytes);

  const size_t max_bytes_;
  MemoryBudget::Charge charge_;
  http::ReplyWriter* next_ = nullptr;
  int status_ = 0;
  http::Headers headers_;
  std::string body_;
  bool finished_ = false;
  bool too_long_ = false;
};

}  // namespace warmroute
