#include "lib/base/sha256.h"

#include <openssl/sha.h>

namespace warmroute {

// Every request with a key comes here. OpenSSL 3 deprecates these calls, but the EVP ones that
// replace them allocate and take locks.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
Sha256 sha256_of(std::string_view bytes) {
  Sha256 digest{};
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(digest.data(), &context);
  return digest;
}
#pragma GCC diagnostic pop

}  // namespace warmroute
