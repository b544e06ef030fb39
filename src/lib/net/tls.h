#pragma once

#include <memory>
#include <string>

#include "lib/base/result.h"

struct ssl_ctx_st;

namespace warmroute::http {

// Certificates and keys as PEM text.
struct TlsSettings {
  std::string trusted_pem;  // empty: the system's roots, or SSL_CERT_FILE and SSL_CERT_DIR
  std::string certificate_pem;
  std::string key_pem;
  bool verify_peer = true;
  std::string server_name;  // the name to verify, if not the URL's host
};

// Immutable, so any thread may use it.
class TlsContext {
 public:
  // Blocks while it reads the system's roots.
  static Result<std::shared_ptr<const TlsContext>> for_client(const TlsSettings& settings);
  // A server offers HTTP/2 and HTTP/1.1.
  static Result<std::shared_ptr<const TlsContext>> for_server(const TlsSettings& settings);
  // A server with a new key, for clients that do not verify it.
  static Result<std::shared_ptr<const TlsContext>> self_signed();
  // A client with the default settings. Only the first call blocks.
  static const Result<std::shared_ptr<const TlsContext>>& system_roots();
  ~TlsContext();

  ssl_ctx_st* native() const { return context_; }
  const std::string& server_name() const { return server_name_; }

 private:
  TlsContext() = default;
  ssl_ctx_st* context_ = nullptr;
  std::string server_name_;
};

// Takes the calling thread's OpenSSL errors and gives the first as text.
std::string take_tls_error();

}  // namespace warmroute::http
