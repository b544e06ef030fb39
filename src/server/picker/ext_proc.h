#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/base/result.h"
#include "lib/http/head_builder.h"

// The messages of Envoy's ExternalProcessor service, as far as an endpoint picker uses them.
namespace warmroute::ext_proc {

inline constexpr std::string_view kDestinationHeader = "x-gateway-destination-endpoint";

// What a message is about. Each has the number of its field in a ProcessingResponse.
enum class Phase : uint8_t {
  none,
  request_headers,
  response_headers,
  request_body,
  response_body,
  request_trailers,
  response_trailers,
};

enum class BodyMode : uint8_t { none, full_duplex_streamed, other };

struct BodyModes {
  BodyMode request = BodyMode::none;
  BodyMode response = BodyMode::none;
};

// The views point into the encoded message.
struct ProcessingRequest {
  Phase phase = Phase::none;
  std::string_view body;
  bool end_of_stream = false;
  bool only_observes = false;           // no reply is wanted
  std::optional<BodyModes> body_modes;  // in the first message, unless the gateway is old
  std::optional<std::vector<std::string>> subset;
  std::string_view served_endpoint;
};

// The headers, if it has any, go to `head`, which may be null.
Result<ProcessingRequest> decode(std::string_view message, http::HeadBuilder* head);

struct HeaderEdits {
  // What turns the headers of `head` into `wanted`. Those of one hop are left alone.
  static HeaderEdits between(const http::Head& head, std::span<const http::Header> wanted);

  std::vector<std::pair<std::string, std::string>> set;
  std::vector<std::string> removed;
};

// Each of these gives a ProcessingResponse.
std::string encode_pick(std::string_view endpoints, HeaderEdits edits);
std::string encode_reply_head(const HeaderEdits& edits);
std::string encode_body(Phase phase, std::string_view bytes, bool end_of_stream);
std::string encode_trailers(Phase phase);
// A reply that the gateway gives its client in place of an engine's.
std::string encode_own_reply(int status, const HeaderEdits& headers, std::string_view body);

}  // namespace warmroute::ext_proc
