#include "lib/base/uuid.h"

#include <openssl/sha.h>

#include <cstring>
#include <random>

namespace warmroute {
namespace {

UuidText spell(unsigned char* bytes, unsigned uuid_version) {
  bytes[6] = (bytes[6] & 0x0f) | (uuid_version << 4);
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  UuidText text;
  char* out = text.data();
  for (int i = 0; i < 16; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) *out++ = '-';
    *out++ = "0123456789abcdef"[bytes[i] >> 4];
    *out++ = "0123456789abcdef"[bytes[i] & 15];
  }
  return text;
}

std::mt19937_64 seeded_generator() {
  std::random_device device;
  std::seed_seq seed{device(), device(), device(), device(), device(), device()};
  return std::mt19937_64(seed);
}

}  // namespace

uint64_t random_bits() {
  thread_local std::mt19937_64 generator = seeded_generator();
  return generator();
}

UuidText random_uuid_text() {
  const uint64_t words[] = {random_bits(), random_bits()};
  unsigned char bytes[sizeof words];
  std::memcpy(bytes, words, sizeof bytes);
  return spell(bytes, 4);
}

std::string random_uuid() {
  UuidText text = random_uuid_text();
  return {text.data(), text.size()};
}

std::string uuid_of_name(std::string_view name) {
  std::string input("\x6b\xa7\xb8\x10\x9d\xad\x11\xd1\x80\xb4\x00\xc0\x4f\xd4\x30\xc8", 16);
  input += name;
  unsigned char digest[SHA_DIGEST_LENGTH];
  SHA1(reinterpret_cast<const unsigned char*>(input.data()), input.size(), digest);
  UuidText text = spell(digest, 5);
  return {text.data(), text.size()};
}

}  // namespace warmroute
