#include "server/picker/picked_exchange.h"

#include "lib/grpc/messages.h"
#include "protocol/api_error.h"

namespace warmroute {
namespace {

using ext_proc::Phase;

// Some gateways take no message above 64 KiB.
constexpr size_t kMaxChunkBytes = 62000;
// The router's own reply goes in one message.
constexpr size_t kMaxOwnBodyBytes = 2 << 20;
// Beside its part of a body, a message may hold headers and the subset hint.
constexpr size_t kMaxBytesBesideBody = 1 << 20;

// llm-d's sidecars would send the prompt to any host that a client named in these.
constexpr std::string_view kSidecarHeaders[] = {"x-llm-d-prefiller-host-port",
                                                "x-llm-d-encoder-hosts-ports",
                                                "x-llm-d-kv-cache-source-host-port",
                                                "x-prefiller-host-port",
                                                "x-encoder-hosts-ports",
                                                "x-kv-cache-source-host-port",
                                                "x-data-parallel-host-port"};

// llm-d has renamed its headers, and the new name wins.
std::string_view llmd_header(const http::RequestHead& head, std::string_view name,
                             std::string_view older_name) {
  return head.find(name).value_or(head.find(older_name).value_or(""));
}

// A filter before the picker may have changed the body, so its stated length is only a hint.
http::RequestHead of_open_length(http::RequestHead head) {
  head.chunked = true;
  return head;
}

}  // namespace

Task<http::IoResult<ext_proc::ProcessingRequest>> read_processing_request(
    http::Http2Stream& stream, const http::ServerLimits& limits, http::HeadBuilder* head,
    TimePoint deadline, Cancellation* cancellation) {
  const auto message = co_await grpc::read_message(
      stream, limits.max_body_bytes + kMaxBytesBesideBody, deadline, cancellation);
  if (!message) co_return fail(message.error());
  if (!*message) co_return http::fail_with(http::Fault::disconnected, "the gateway ended the call");
  if ((*message)->is_compressed)
    co_return http::fail_with(http::Fault::malformed, "the gateway compresses its gRPC messages");
  auto request = ext_proc::decode((*message)->bytes, head);
  if (!request) co_return http::fail_with(http::Fault::malformed, std::move(request.error()));
  co_return std::move(*request);
}

PickedExchange::PickedExchange(http::Peer& peer, http::Http2Stream& stream,
                               const PickerSettings& settings, http::RequestHead head,
                               ext_proc::ProcessingRequest first, Cancellation& cancellation)
    : Exchange(peer, of_open_length(std::move(head)), cancellation),
      stream_(stream),
      settings_(settings),
      request_end_(first.end_of_stream ? BodyEnd::with_head : BodyEnd::open) {
  tenant = llmd_header(head_, "x-llm-d-inference-fairness-id", "x-gateway-inference-fairness-id");
  objective = llmd_header(head_, "x-llm-d-inference-objective", "x-gateway-inference-objective");
  fallback_endpoints = settings.fallback_endpoints;
  shows_reply_body = !first.body_modes || first.body_modes->response != ext_proc::BodyMode::none;
  note_subset(first);
  stream.watch(&cancellation, http::Http2Stream::kReset | http::Http2Stream::kEndOfInput);
}

void PickedExchange::note_subset(ext_proc::ProcessingRequest& message) {
  if (message.subset && !settings_.ignores_subset) subset = std::move(message.subset);
}

Task<http::IoResult<std::string_view>> PickedExchange::receive(std::span<char> into,
                                                               TimePoint deadline) {
  if (!rest_.empty()) co_return take_piece(rest_, into);
  while (request_end_ == BodyEnd::open) {
    auto message =
        co_await read_processing_request(stream_, peer_.limits, nullptr, deadline, &cancellation());
    if (!message)
      co_return fail(message.error().fault == http::Fault::exhausted ? out_of_budget()
                                                                     : message.error());
    if (message->phase != Phase::request_body && message->phase != Phase::request_trailers)
      co_return http::fail_with(http::Fault::malformed, "the gateway did not send its body");
    note_subset(*message);
    if (message->phase == Phase::request_trailers) request_end_ = BodyEnd::with_trailers;
    if (message->end_of_stream) request_end_ = BodyEnd::with_body;
    const std::string_view piece = take_piece(message->body, into);
    rest_ = rest_storage_ = message->body;
    if (!piece.empty()) co_return piece;
  }
  co_return std::string_view();
}

Task<> PickedExchange::send_pick(std::string_view endpoints, const http::Headers& headers,
                                 std::span<const std::string_view> body) {
  has_picked_ = true;
  std::string().swap(rest_storage_);
  // A reply that does not pass through the router can go on without it.
  stream_.watch(shows_reply_body ? nullptr : &cancellation(), http::Http2Stream::kServerStop);

  http::Headers wanted = headers;
  for (std::string_view name : kSidecarHeaders) wanted.remove(name);
  send(ext_proc::encode_pick(endpoints, ext_proc::HeaderEdits::between(head_, wanted.list())));
  if (request_end_ == BodyEnd::with_head) co_return;
  // Each chunk is sent once the next is known, so that the last can carry the end.
  std::string chunk;
  for (std::string_view piece : body) {
    while (chunk.size() + piece.size() > kMaxChunkBytes) {
      const size_t room = kMaxChunkBytes - chunk.size();
      send_chunk(Phase::request_body, chunk += piece.substr(0, room), false);
      piece.remove_prefix(room);
      chunk.clear();
      if (!co_await stream_.flush(peer_.limits.send_silence_timeout)) co_return;
    }
    chunk += piece;
  }
  send_chunk(Phase::request_body, chunk, request_end_ == BodyEnd::with_body);
  if (request_end_ == BodyEnd::with_trailers)
    send(ext_proc::encode_trailers(Phase::request_trailers));
}

Task<const http::ResponseHead*> PickedExchange::read_reply_head(Cancellation& cancellation) {
  http::HeadBuilder builder(peer_.limits.max_head_bytes);
  const auto message =
      co_await read_processing_request(stream_, peer_.limits, &builder, kNever, &cancellation);
  if (!message || message->phase != Phase::response_headers) co_return nullptr;
  auto head = builder.take_response();
  if (!head) co_return nullptr;
  served_endpoint = message->served_endpoint;
  if (message->end_of_stream) reply_end_ = BodyEnd::with_head;
  co_return &(reply_head_ = std::move(*head));
}

Task<std::optional<std::string_view>> PickedExchange::read_reply_piece(Cancellation& cancellation) {
  if (has_read_reply()) co_return std::string_view();
  const auto message =
      co_await read_processing_request(stream_, peer_.limits, nullptr, kNever, &cancellation);
  if (message && message->phase == Phase::response_trailers) {
    reply_end_ = BodyEnd::with_trailers;
  } else if (!message || message->phase != Phase::response_body) {
    co_return std::nullopt;
  }
  if (message->end_of_stream) reply_end_ = BodyEnd::with_body;
  co_return message->body;
}

void PickedExchange::write_head(const http::Headers& headers,
                                std::optional<uint64_t> /*content_length*/) {
  std::vector<http::Header> wanted = headers.list();
  std::ranges::copy(standing_headers().list(), std::back_inserter(wanted));
  ext_proc::HeaderEdits edits = ext_proc::HeaderEdits::between(reply_head_, wanted);
  if (!has_picked_) {
    own_headers_ = std::move(edits);
    return;
  }
  send(ext_proc::encode_reply_head(edits));
  reply_head_ = {};
}

Task<bool> PickedExchange::send_body(std::string_view bytes, bool last) {
  if (broken_ || finished_) co_return false;
  finished_ = last;
  if (!has_picked_) {
    keep_own_reply(bytes, last);
  } else if (shows_reply_body && reply_end_ != BodyEnd::with_head) {
    for (; bytes.size() > kMaxChunkBytes; bytes.remove_prefix(kMaxChunkBytes))
      send_chunk(Phase::response_body, bytes.substr(0, kMaxChunkBytes), false);
    send_chunk(Phase::response_body, bytes, last && reply_end_ == BodyEnd::with_body);
  }
  if (last && reply_end_ == BodyEnd::with_trailers)
    send(ext_proc::encode_trailers(Phase::response_trailers));
  // Without bodies, the gateway may have ended the call as soon as the reply was whole.
  co_return co_await stream_.flush(peer_.limits.send_silence_timeout) || !shows_reply_body;
}

void PickedExchange::keep_own_reply(std::string_view bytes, bool last) {
  if (own_body_.size() + bytes.size() > kMaxOwnBodyBytes) {
    finished_ = true;
    send(ext_proc::encode_own_reply(
        502, {.set = {{"content-type", "application/json"}}},
        openai_error(
            502, "reply_too_large",
            "This reply is too large to be handed to a gateway. Call the router's own port.")
            .body));
    return;
  }
  own_body_ += bytes;
  if (last) send(ext_proc::encode_own_reply(status(), own_headers_, own_body_));
}

void PickedExchange::send_chunk(Phase phase, std::string_view bytes, bool ends) {
  if (ends || !bytes.empty()) send(ext_proc::encode_body(phase, bytes, ends));
}

void PickedExchange::send(const std::string& message) { grpc::send_message(stream_, {message}); }

void PickedExchange::conclude() {
  // After OK the gateway goes on without the router, so it would lose whatever is on its way here.
  const bool may_go_on = has_picked_ && !shows_reply_body && cancellation().cancelled();
  if (finished_ || may_go_on || stream_.has_input_ended()) return grpc::end_reply(stream_);
  grpc::end_reply(stream_, grpc::Status::unavailable, "the endpoint picker gave the request up");
}

}  // namespace warmroute
