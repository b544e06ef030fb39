#include "extensions/semantic_cache/digest.h"

#include <openssl/evp.h>

#include <new>

namespace warmroute::semantic {

Hasher::Hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  if (!context_ || EVP_DigestInit_ex(context_.get(), sha256, nullptr) != 1) throw std::bad_alloc();
}

Hasher& Hasher::add(std::string_view text) {
  const uint64_t size = text.size();
  EVP_DigestUpdate(context_.get(), &size, sizeof(size));
  EVP_DigestUpdate(context_.get(), text.data(), text.size());
  return *this;
}

Hasher& Hasher::add(const Digest& digest) {
  return add(std::string_view(reinterpret_cast<const char*>(digest.data()), digest.size()));
}

Digest Hasher::finish() {
  Digest digest{};
  EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return digest;
}

}  // namespace warmroute::semantic
