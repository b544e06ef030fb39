#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "extensions/batches/records.h"
#include "lib/http/message.h"

namespace warmroute::batches {

// Without client keys, engines judge a client by what it sends, so a batch's lines carry what its
// creator sent. Only a digest of that is stored. After a restart it is known again if it is the
// engines' own key, or once the creator sends it again. Any thread.
class Credentials {
 public:
  explicit Credentials(std::string_view engine_key) { engine_key_.add_bearer(engine_key); }

  // For a batch that has its input.
  static std::string digest_for(const Batch& batch, const http::RequestHead& head);

  // Keeps the request's credentials if they are those of an unfinished batch's creator.
  void offer(const Batch& batch, const http::RequestHead& head);
  void forget(const Batch& batch);
  // Nothing while they are lost.
  std::optional<http::Headers> headers_for(const Batch& batch) const;

 private:
  http::Headers engine_key_;
  mutable std::mutex mutex_;
  std::map<int64_t, http::Headers> by_serial_;
};

}  // namespace warmroute::batches
