#pragma once

#include <functional>
#include <optional>
#include <string>

#include "lib/http/reply_writer.h"

namespace warmroute::resume {

// Stands in the client's place for one request to an engine, and sends the reply where its owner
// decides once the head is there.
class LegWriter final : public http::ReplyWriter {
 public:
  struct Head {
    bool has_type(std::string_view type) const;
    bool is_event_stream() const;

    int status = 0;
    http::Headers headers;
    std::optional<uint64_t> content_length;
  };

  // Takes the body's pieces, and gives false to hang up on the engine.
  using Sink = std::function<Task<bool>(std::string_view bytes, bool last)>;
  // With an empty sink, the start of the body is kept for kept_body().
  using Chooser = std::function<Sink(const Head&)>;

  explicit LegWriter(Chooser choose = nullptr) : choose_(std::move(choose)) {}

  void start_reply(int status, const http::Headers& headers,
                   std::optional<uint64_t> content_length) override;
  Task<bool> write(std::string_view bytes) override { return take(bytes, false); }
  Task<bool> finish(std::string_view bytes) override { return take(bytes, true); }

  const Head& head() const { return head_; }
  const std::string& kept_body() const { return kept_body_; }

 private:
  Task<bool> take(std::string_view bytes, bool last);
  Task<bool> keep(std::string_view bytes);

  Chooser choose_;
  Sink sink_;
  Head head_;
  std::string kept_body_;
};

}  // namespace warmroute::resume
