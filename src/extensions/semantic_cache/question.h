#pragma once

#include <optional>
#include <string>

#include "extensions/semantic_cache/digest.h"
#include "protocol/request.h"

namespace warmroute::semantic {

// The fields of a chat that control the cache.
struct CacheOptions {
  // An error is the client's 400.
  static Result<CacheOptions, ApiError> read(const Request& request);

  bool skips_cache = false;
  std::optional<double> threshold;
  bool streaming = false;
  bool streams_usage = false;
};

// A chat, split into what must be identical and what may only mean the same. An embedding is
// dominated by whatever is longest, such as a system prompt, and blind past the model's window.
// So only the user's last words are embedded.
struct Question {
  // `asker` stands for the model and the credentials.
  static Question read(const JsonView& body, const Digest& asker, size_t max_text_bytes);

  Digest scope;      // of all but `text`
  Digest id;         // of everything
  std::string text;  // to embed; empty if only an identical request may hit
};

}  // namespace warmroute::semantic
