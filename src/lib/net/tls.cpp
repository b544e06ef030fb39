#include "lib/net/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <csignal>

namespace warmroute::http {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

Bio open_text(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

Certificate next_certificate(const Bio& pem) {
  return {PEM_read_bio_X509(pem.get(), nullptr, nullptr, nullptr), X509_free};
}

Result<> trust(SSL_CTX* context, const std::string& pem_text) {
  // As with kubectl, any trusted certificate can end a chain, even if it is an intermediate.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
  if (pem_text.empty()) {
    SSL_CTX_set_default_verify_paths(context);
    return {};
  }
  Bio pem = open_text(pem_text);
  int count = 0;
  while (Certificate certificate = next_certificate(pem)) {
    count += X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate.get());
  }
  if (count == 0) return fail("the certificate authority is not a PEM certificate");
  return {};
}

Result<> present(SSL_CTX* context, const TlsSettings& settings) {
  Bio chain = open_text(settings.certificate_pem);
  Certificate leaf = next_certificate(chain);
  if (!leaf || SSL_CTX_use_certificate(context, leaf.get()) != 1) {
    return fail("the certificate cannot be used: " + take_tls_error());
  }
  while (Certificate issuer = next_certificate(chain)) {
    SSL_CTX_add1_chain_cert(context, issuer.get());
  }
  ERR_clear_error();
  // Without a callback OpenSSL would ask the terminal for an encrypted key's password.
  auto no_password = [](char*, int, int, void*) { return 0; };
  const Key key(
      PEM_read_bio_PrivateKey(open_text(settings.key_pem).get(), nullptr, no_password, nullptr),
      EVP_PKEY_free);
  if (!key || SSL_CTX_use_PrivateKey(context, key.get()) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return fail("the private key cannot be used: " + take_tls_error());
  }
  return {};
}

SSL_CTX* new_context(const SSL_METHOD* method) {
  // OpenSSL writes without MSG_NOSIGNAL.
  std::signal(SIGPIPE, SIG_IGN);
  SSL_CTX* context = SSL_CTX_new(method);
  if (context == nullptr) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS);
  return context;
}

int choose_protocol(SSL* /*connection*/, const unsigned char** chosen, unsigned char* size,
                    const unsigned char* offered, unsigned offered_size, void* /*unused*/) {
  static constexpr unsigned char kOwn[] = "\2h2\10http/1.1";
  const int found = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, kOwn,
                                          sizeof kOwn - 1, offered, offered_size);
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

SSL_CTX* new_server_context() {
  SSL_CTX* context = new_context(TLS_server_method());
  SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);
  return context;
}

}  // namespace

Result<std::shared_ptr<const TlsContext>> TlsContext::self_signed() {
  constexpr long kTenYearsS = 10L * 365 * 24 * 3600;
  std::shared_ptr<TlsContext> tls(new TlsContext);
  tls->context_ = new_server_context();
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const Certificate certificate(X509_new(), X509_free);
  if (!key || !certificate) return fail("cannot make a key: " + take_tls_error());
  X509* own = certificate.get();
  X509_set_version(own, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(own), 1);
  X509_gmtime_adj(X509_getm_notBefore(own), 0);
  X509_gmtime_adj(X509_getm_notAfter(own), kTenYearsS);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(own), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("warmroute"), -1, -1, 0);
  X509_set_issuer_name(own, X509_get_subject_name(own));
  if (X509_set_pubkey(own, key.get()) != 1 || X509_sign(own, key.get(), EVP_sha256()) == 0 ||
      SSL_CTX_use_cert_and_key(tls->context_, own, key.get(), nullptr, 1) != 1) {
    return fail("cannot make a certificate: " + take_tls_error());
  }
  return tls;
}

Result<std::shared_ptr<const TlsContext>> TlsContext::for_server(const TlsSettings& settings) {
  std::shared_ptr<TlsContext> tls(new TlsContext);
  tls->context_ = new_server_context();
  if (auto ready = present(tls->context_, settings); !ready) return fail(ready.error());
  return tls;
}

Result<std::shared_ptr<const TlsContext>> TlsContext::for_client(const TlsSettings& settings) {
  std::shared_ptr<TlsContext> tls(new TlsContext);
  tls->server_name_ = settings.server_name;
  SSL_CTX* context = tls->context_ = new_context(TLS_client_method());
  SSL_CTX_set_verify(context, settings.verify_peer ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  Result<> ready = trust(context, settings.trusted_pem);
  ERR_clear_error();
  if (ready && !settings.certificate_pem.empty()) ready = present(context, settings);
  if (!ready) return fail(ready.error());
  return tls;
}

const Result<std::shared_ptr<const TlsContext>>& TlsContext::system_roots() {
  static const auto context = for_client({});
  return context;
}

TlsContext::~TlsContext() { SSL_CTX_free(context_); }

std::string take_tls_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "the connection was closed";
}

}  // namespace warmroute::http
