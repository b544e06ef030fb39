// A message is framed in one way however it arrives, and what we forward of it adds no framing.

#include <algorithm>
#include <string>

#include "fuzz.h"
#include "lib/base/text.h"
#include "lib/http/body_decoder.h"
#include "lib/http/head_parser.h"

namespace warmroute::fuzz {
namespace {

using Pieces = std::vector<std::vector<char>>;

// 0 if the head is not whole, and nothing if it is refused.
std::optional<size_t> head_size(const Pieces& pieces) {
  http::HeadScanner scanner;
  std::string received;
  for (const auto& piece : pieces) {
    received += view(piece);
    const auto size = scanner.scan(received);
    if (!size) return std::nullopt;
    if (*size > 0) return *size;
  }
  return 0;
}

struct Body {
  std::string bytes;
  size_t consumed = 0;
  bool done = false;

  bool operator==(const Body&) const = default;
};

std::optional<Body> decode(http::BodyDecoder decoder, Pieces pieces) {
  Body body;
  for (auto& piece : pieces) {
    const auto step = decoder.decode(piece);
    if (!step) return std::nullopt;
    check(step->produced <= step->consumed && step->consumed <= piece.size(), "a step fits");
    check(step->consumed == piece.size() || decoder.done(), "only the end leaves input over");
    body.bytes.append(piece.data(), step->produced);
    body.consumed += step->consumed;
  }
  body.done = decoder.done();
  return body;
}

Pieces uncut(std::string_view text) { return {{text.begin(), text.end()}}; }

void check_fields(const http::Head& head) {
  int framing_fields = 0;
  for (const auto& [name, value] : head.headers) {
    check(lies_in(name, view(head.storage)) && lies_in(value, view(head.storage)),
          "fields point into the head");
    check(!name.empty() && name.find_first_of(" \t\r\n:") == name.npos, "a name is a token");
    check(value.find_first_of(std::string_view("\r\n\0", 3)) == value.npos, "a value is one line");
    framing_fields += equals_ignoring_case(name, "content-length") ||
                      equals_ignoring_case(name, "transfer-encoding");
  }
  check(framing_fields == head.chunked + head.content_length.has_value() && framing_fields <= 1,
        "a head has one framing at most");

  const std::string text =
      "HTTP/1.1 200 OK\r\n" + std::string(http::Headers().add_end_to_end(head).text()) + "\r\n";
  http::ResponseHead forwarded;
  forwarded.storage.assign(text.begin(), text.end());
  check(head_size(uncut(text)) == text.size() && http::parse_head(forwarded),
        "forwarded fields make one head");
  check(!forwarded.chunked && !forwarded.content_length, "framing is not forwarded");
}

template <class AnyHead>
void check_message(std::string_view head_text, std::string_view rest) {
  AnyHead head;
  head.storage.assign(head_text.begin(), head_text.end());
  if (!http::parse_head(head)) return;
  check_fields(head);
  if constexpr (std::is_same_v<AnyHead, http::RequestHead>) {
    check(head.target.find_first_of(" \r\n") == head.target.npos, "a target is one word");
  }
  const http::BodyDecoder decoder(head);
  const std::optional<Body> body = decode(decoder, uncut(rest));
  check(body == decode(decoder, cut(rest)), "any split gives the same body");
  if (head.content_length && !decoder.done()) {
    check(body && body->bytes == rest.substr(0, *head.content_length), "the length is honoured");
  }
}

}  // namespace

void test(std::string_view input) {
  const std::optional<size_t> size = head_size(uncut(input));
  check(size == head_size(cut(input)), "any split gives the same head");
  if (!size || *size == 0) return;
  check(*size == input.find("\r\n\r\n") + 4, "a head ends at its first blank line");
  check_message<http::RequestHead>(input.substr(0, *size), input.substr(*size));
  check_message<http::ResponseHead>(input.substr(0, *size), input.substr(*size));
}

}  // namespace warmroute::fuzz
