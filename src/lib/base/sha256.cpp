#include "lib/base/sha256.h"

#include <openssl/evp.h>

#include <new>

namespace warmroute {

Sha256 sha256_of(std::string_view bytes) {
  // Fetched once, since OpenSSL would otherwise search its providers on every call.
  static const EVP_MD* const method = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  Sha256 digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, method, nullptr) != 1) {
    throw std::bad_alloc();
  }
  return digest;
}

}  // namespace warmroute
