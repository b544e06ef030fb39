#pragma once

#include <functional>
#include <string_view>

#include "lib/base/bytes.h"
#include "lib/base/result.h"
#include "protocol/api_error.h"

namespace warmroute {

// Called before the decoder's memory grows to that many bytes. An error ends the decoding.
using MemoryGrant = std::function<Result<void, ApiError>(size_t bytes)>;

// Undoes a request's Content-Encoding: gzip, deflate, zstd, identity or a list of them. Gives 413
// if the result would pass `max_bytes`, 415 for another encoding and 400 for damaged data. It
// computes for long, so call it on a worker.
Result<Bytes, ApiError> decode_body(std::string_view content_encoding, std::string_view body,
                                    size_t max_bytes, const MemoryGrant& grant = {});

}  // namespace warmroute
