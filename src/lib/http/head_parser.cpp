#include "lib/http/head_parser.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <type_traits>

#include "lib/base/text.h"

namespace warmroute::http {
namespace {

namespace beast = boost::beast;

auto malformed(std::string cause) { return fail_with(Fault::malformed, std::move(cause)); }

// Beast reads the head only. Bodies are framed by BodyDecoder, in place.
template <class AnyHead, bool kIsRequest = std::is_same_v<AnyHead, RequestHead>>
class HeadParser final : public beast::http::basic_parser<kIsRequest> {
 public:
  explicit HeadParser(AnyHead& head) : head_(head) {}

  IoResult<> parse() {
    // Every line is a header, but the first and the last.
    head_.headers.reserve(std::max<ptrdiff_t>(std::ranges::count(head_.storage, '\n') - 2, 0));
    this->header_limit(std::numeric_limits<uint32_t>::max());
    this->body_limit(std::numeric_limits<uint64_t>::max());
    beast::error_code error;
    this->put(boost::asio::const_buffer(head_.storage.data(), head_.storage.size()), error);
    if (error) return malformed(error.message());
    if (head_.chunked && (head_.http_1_0 || head_.content_length)) {
      return malformed("Transfer-Encoding with Content-Length, or on HTTP/1.0");
    }
    if (!framing_fault_.empty()) return malformed(std::string(framing_fault_));
    head_.keep_alive = this->keep_alive();
    return {};
  }

 private:
  using Text = beast::string_view;
  using Status = beast::error_code;

  void on_request_impl(beast::http::verb, Text method, Text target, int version, Status&) override {
    if constexpr (kIsRequest) {
      head_.method = method;
      head_.target = target;
      head_.http_1_0 = version == 10;
    }
  }

  void on_response_impl(int status, Text, int version, Status&) override {
    if constexpr (!kIsRequest) {
      head_.status = status;
      head_.http_1_0 = version == 10;
    }
  }

  void on_field_impl(beast::http::field known, Text name, Text value, Status&) override {
    head_.headers.push_back({name, value});
    if (known == beast::http::field::transfer_encoding) {
      if (head_.chunked || !equals_ignoring_case(value, "chunked")) {
        framing_fault_ = "a Transfer-Encoding other than a single \"chunked\"";
      }
      head_.chunked = true;
    } else if (known == beast::http::field::content_length) {
      auto length = parse_integer(value);
      if (head_.content_length || !length || *length < 0) {
        framing_fault_ = "a Content-Length other than a single number";
      }
      head_.content_length = length.value_or(0);
    }
  }

  void on_header_impl(Status&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, Status&) override {}
  size_t on_body_impl(Text, Status&) override { return 0; }
  void on_chunk_header_impl(uint64_t, Text, Status&) override {}
  size_t on_chunk_body_impl(uint64_t, Text, Status&) override { return 0; }
  void on_finish_impl(Status&) override {}

  AnyHead& head_;
  std::string_view framing_fault_;
};

}  // namespace

void split_target(RequestHead& head) {
  std::string_view rest = head.target;
  if (size_t scheme_end = rest.starts_with('/') ? rest.npos : rest.find("://");
      scheme_end != rest.npos) {
    size_t path_start = rest.find('/', scheme_end + 3);
    rest = path_start == rest.npos ? "/" : rest.substr(path_start);
  }
  size_t question = rest.find('?');
  head.path = rest.substr(0, question);
  if (question != rest.npos) head.query = rest.substr(question + 1);
}

IoResult<size_t> HeadScanner::scan(std::string_view received) {
  if (!received.empty() && (to_lower(received[0]) < 'a' || to_lower(received[0]) > 'z')) {
    return malformed("it does not start as HTTP/1 does");
  }
  for (size_t end = 0; (end = received.find('\n', scanned_)) != received.npos;) {
    if (received[end - 1] != '\r') return malformed("a line ends without CR LF");
    if (end - line_start_ == 1) return end + 1;
    if (received[line_start_] == ' ' || received[line_start_] == '\t') {
      return malformed("a field is folded over two lines");
    }
    line_start_ = scanned_ = end + 1;
  }
  scanned_ = received.size();
  return 0;
}

IoResult<> parse_head(RequestHead& head) {
  auto parsed = HeadParser(head).parse();
  if (parsed) split_target(head);
  return parsed;
}

IoResult<> parse_head(ResponseHead& head) { return HeadParser(head).parse(); }

std::string_view reason_phrase(int status) {
  return beast::http::obsolete_reason(beast::http::int_to_status(status));
}

}  // namespace warmroute::http
