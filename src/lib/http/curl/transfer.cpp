#include "lib/http/curl/transfer.h"

#include <fmt/core.h>

#include <chrono>
#include <new>
#include <utility>

#include "lib/base/environment.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/net/outbound_proxy.h"

namespace warmroute::curl {
namespace {

constexpr size_t kMaxHeaderBytes = 256 << 10;  // of all hops together

template <bool (Transfer::*kTake)(std::string_view)>
size_t on_bytes(char* bytes, size_t /*one*/, size_t size, void* transfer) {
  return (static_cast<Transfer*>(transfer)->*kTake)({bytes, size}) ? size : 0;
}

}  // namespace

Transfer::Transfer(const Library& library, CURLM* multi, Request request)
    : library_(library), multi_(multi), easy_(library.easy_init()), request_(std::move(request)) {
  if (easy_ == nullptr) throw std::bad_alloc();
}

Transfer::~Transfer() {
  library_.multi_remove_handle(multi_, easy_);
  library_.easy_cleanup(easy_);
  library_.slist_free_all(header_lines_);
}

Result<> Transfer::start() {
  const Result<Url> url = Url::parse(request_.url);
  if (!url) return fail("the URL is not valid: " + url.error());
  if (Result<> usable = set_proxy(*url); !usable) return usable;
  set(CURLOPT_URL, request_.url.c_str());
  set(CURLOPT_FOLLOWLOCATION, request_.max_redirects > 0 ? 1L : 0L);
  set(CURLOPT_MAXREDIRS, long{request_.max_redirects});
  set(CURLOPT_REDIR_PROTOCOLS_STR, url->tls ? "https" : "http,https");
  set(CURLOPT_TIMEOUT_MS,
      long{std::chrono::ceil<std::chrono::milliseconds>(request_.timeout).count()});
  set(CURLOPT_NOSIGNAL, 1L);
  // Otherwise a cancelled transfer waits for its DNS query to end.
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_ERRORBUFFER, curl_error_);
  set(CURLOPT_HEADERFUNCTION, &on_bytes<&Transfer::take_header>);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, &on_bytes<&Transfer::take_body>);
  set(CURLOPT_WRITEDATA, this);
  set_message();
  set_trust();
  if (library_.multi_add_handle(multi_, easy_) != CURLM_OK) return fail("libcurl has no memory");
  return {};
}

void Transfer::set_message() {
  set(CURLOPT_USERAGENT, fmt::format("warmroute/{}", version()).c_str());
  // An empty value removes the header, which would cost a round trip.
  header_lines_ = library_.slist_append(nullptr, "Expect:");
  for (const http::Header& header : request_.headers.list()) {
    const std::string line = fmt::format("{}: {}", header.name, header.value);
    header_lines_ = library_.slist_append(header_lines_, line.c_str());
  }
  set(CURLOPT_HTTPHEADER, header_lines_);
  if (request_.method == Method::head) set(CURLOPT_NOBODY, 1L);
  if (request_.method == Method::post) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
    set(CURLOPT_POSTFIELDS, request_.body.data());
  }
}

// libcurl does not read OpenSSL's variables itself.
void Transfer::set_trust() {
  set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  const std::string file = environment_variable("SSL_CERT_FILE");
  const std::string folder = environment_variable("SSL_CERT_DIR");
  if (file.empty() && folder.empty()) {
    // With a folder as well, libcurl would parse and keep the system's bundle for each connection.
    set(CURLOPT_CAPATH, nullptr);
    return;
  }
  // The bundle that libcurl was built for may not exist on this system.
  set(CURLOPT_CAINFO, file.empty() ? nullptr : file.c_str());
  if (!folder.empty()) set(CURLOPT_CAPATH, folder.c_str());
}

// libcurl's own reading of the variables differs from that of the router's other client.
Result<> Transfer::set_proxy(const Url& url) {
  const auto exceptions = http::ProxyExceptions::from_environment();
  const bool is_direct = exceptions.covers(url.host);
  // Even a server that is reached directly may redirect to one that is not.
  const auto proxy = http::proxy_in_environment(url.tls);
  if (!proxy && !is_direct) return fail(proxy.error());
  if (!proxy || !*proxy) {
    set(CURLOPT_PROXY, "");
    return {};
  }
  const http::OutboundProxy& server = **proxy;
  if (!is_direct) proxy_address_ = server.address();
  set(CURLOPT_PROXY, ("http://" + server.address()).c_str());
  set(CURLOPT_NOPROXY, exceptions.for_curl().c_str());
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (!server.authorization().empty()) {
    set(CURLOPT_PROXYUSERNAME, server.user.c_str());
    set(CURLOPT_PROXYPASSWORD, server.password.c_str());
  }
  return {};
}

bool Transfer::take_header(std::string_view line) {
  header_bytes_ += line.size();
  if (header_bytes_ > kMaxHeaderBytes) {
    own_error_ = fmt::format("the headers are larger than {} bytes", kMaxHeaderBytes);
    return false;
  }
  const size_t colon = line.find(':');
  if (line.starts_with("HTTP/")) {
    reply_.hops.emplace_back();
  } else if (!reply_.hops.empty() && colon != std::string_view::npos &&
             http::is_header_name(line.substr(0, colon))) {
    reply_.hops.back().add(line.substr(0, colon), trim(line.substr(colon + 1)));
  }
  return true;
}

bool Transfer::take_body(std::string_view piece) {
  if (reply_.body.size() + piece.size() > request_.max_reply_bytes) {
    own_error_ = fmt::format("the reply is larger than {} bytes", request_.max_reply_bytes);
    return false;
  }
  reply_.body += piece;
  return true;
}

Result<Reply> Transfer::finish(CURLcode code) {
  if (!own_error_.empty()) return fail(own_error_);
  if (code == CURLE_OK && !reply_.hops.empty()) {
    long status = 0;
    library_.easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
    reply_.status = static_cast<int>(status);
    return std::move(reply_);
  }
  if (code == CURLE_TOO_MANY_REDIRECTS) return fail("too many redirects");
  // A redirect's URL may hold a signature, and libcurl's words for these two could quote it.
  if (!reply_.hops.empty() && (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT)) {
    return fail("a redirect is not safe to follow");
  }
  std::string cause = curl_error_[0] != '\0' ? curl_error_ : library_.easy_strerror(code);
  if (!proxy_address_.empty()) cause += fmt::format(" (through the proxy {})", proxy_address_);
  return fail(std::move(cause));
}

}  // namespace warmroute::curl
