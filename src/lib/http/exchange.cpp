#include "lib/http/exchange.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "lib/base/text.h"
#include "lib/http/server_commons.h"
#include "lib/json/error_body.h"

namespace warmroute::http {
namespace {

// A claimed length gets this much memory before its bytes have come.
constexpr size_t kTrustedLengthBytes = 128 << 10;
constexpr size_t kFirstChunkedBytes = 16 << 10;
// A longer error is sent as it is.
constexpr size_t kMaxEditedErrorBytes = 64 << 10;

// A large body grows in small steps, so that one which fits the budget is not refused for its spare
// room.
size_t grown(size_t bytes) {
  constexpr size_t kLeastLargeStep = 1 << 20;
  return bytes + std::min(bytes, std::max(bytes / 8, kLeastLargeStep));
}

auto body_too_large(size_t limit) {
  return fail_with(Fault::too_large,
                   "the body is larger than " + std::to_string(limit) + " bytes (--max-body-size)");
}

}  // namespace

Exchange::Exchange(Peer& peer, RequestHead head, Cancellation& cancellation)
    : peer_(peer),
      head_(std::move(head)),
      body_charge_(new_charge()),
      cancellation_(cancellation) {}

MemoryBudget::Charge Exchange::new_charge() const {
  return MemoryBudget::Charge(peer_.commons != nullptr ? &peer_.commons->bodies : nullptr);
}

Error Exchange::out_of_budget() const {
  peer_.commons->shed_for_memory.add();
  return too_many_bodies();
}

void Exchange::count_refusal_for_share() const { peer_.commons->shed_for_share.add(); }

bool Exchange::expects_continue() const {
  return !head_.http_1_0 && equals_ignoring_case(head_.find("expect").value_or(""), "100-continue");
}

Task<IoResult<Bytes>> Exchange::read_body() {
  const size_t limit = peer_.limits.max_body_bytes;
  if (head_.content_length > limit) co_return body_too_large(limit);
  // A body that cannot fit is refused before it is sent. One that can is charged only as it comes,
  // or clients that merely announce bodies could use the budget up.
  if (!new_charge().resize(head_.content_length.value_or(0))) co_return fail(out_of_budget());
  Bytes body;
  const size_t first_capacity = head_.chunked ? kFirstChunkedBytes : kTrustedLengthBytes;
  const size_t last_capacity = head_.chunked ? limit + 1 : head_.content_length.value_or(0);
  while (!has_read_body()) {
    if (body.spare().empty()) {
      const size_t capacity = std::min(std::max(grown(body.size()), first_capacity), last_capacity);
      if (!body_charge_.resize(std::min(capacity, limit))) {
        body_charge_.resize(0);
        co_return fail(out_of_budget());
      }
      body.reserve(capacity);
    }
    auto piece = co_await read_body_piece(body.spare());
    if (!piece) co_return fail(piece.error());
    body.commit(piece->size());
    if (body.size() > limit) co_return body_too_large(limit);
  }
  co_return body;
}

Task<IoResult<std::string_view>> Exchange::read_body_piece(std::span<char> into) {
  if (!std::exchange(body_read_began_, true)) {
    body_deadline_ = deadline_after(Clock::now(), peer_.limits.body_timeout);
    if (status_ == 0 && !has_read_body() && expects_continue()) co_await invite_body();
  }
  auto piece = co_await receive(into, body_deadline_);
  if (!piece && piece.error().fault == Fault::timed_out)
    piece.error().cause += " (--client-body-timeout)";
  co_return piece;
}

std::string_view Exchange::take_piece(std::string_view& source, std::span<char> into) {
  const std::string_view piece =
      into.empty() ? source : std::string_view(into.data(), source.copy(into.data(), into.size()));
  source.remove_prefix(piece.size());
  return piece;
}

void Exchange::start_reply(int status, const Headers& headers,
                           std::optional<uint64_t> content_length) {
  status_ = status;
  if (status < 400 || peer_.edit_error == nullptr || !content_length ||
      *content_length > kMaxEditedErrorBytes) {
    return write_head(headers, content_length);
  }
  error_ = std::make_unique<Response>(Response{status, {}, {}, headers});
  const Headers standing = std::exchange(standing_headers_, {});
  for (const Header& header : standing.list()) error_->headers.add(header.name, header.value);
}

Task<bool> Exchange::keep_error(std::string_view bytes, bool last) {
  error_->body += bytes;
  if (!last) co_return true;
  const std::unique_ptr<Response> error = std::move(error_);
  peer_.edit_error(head_, *error);
  write_head(error->headers, error->body.size());
  co_return co_await send_body(error->body, true);
}

Response refusal_for(const Error& error, int too_large_status) {
  const bool busy = error.fault == Fault::exhausted;
  Response response{busy ? 503 : 400};
  if (error.fault == Fault::too_large) response.status = too_large_status;
  if (error.fault == Fault::timed_out) response.status = 408;
  response.body = error_body(response.status, busy ? "router_overloaded" : "invalid_request_error",
                             "The request cannot be read: " + error.cause + ".");
  if (busy) response.headers.add("Retry-After", "1");
  return response;
}

Response refusal_for_head(Error error) {
  if (error.fault == Fault::too_large) error.cause += " (--max-header-size)";
  if (error.fault == Fault::timed_out) error.cause += " (--client-header-timeout)";
  return refusal_for(error, 431);
}

std::string_view date_text() {
  thread_local time_t cached_second = 0;
  thread_local char text[48];
  thread_local size_t size = 0;
  if (time_t now = std::time(nullptr); now != cached_second) {
    tm utc{};
    size = std::strftime(text, sizeof text, "%a, %d %b %Y %T GMT", gmtime_r(&now, &utc));
    cached_second = now;
  }
  return {text, size};
}

}  // namespace warmroute::http
