#include "lib/base/uuid.h"

#include <uuid.h>

#include <random>

namespace warmroute {
namespace {

std::string uuid_text(const uuid_t id) {
  char text[UUID_STR_LEN];
  uuid_unparse_lower(id, text);
  return {text, UUID_STR_LEN - 1};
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

// Every request needs one, and uuid_generate_random() would make system calls for each.
std::string random_uuid() {
  uint64_t bits[] = {random_bits(), random_bits()};
  auto* id = reinterpret_cast<unsigned char*>(bits);
  id[6] = (id[6] & 0x0f) | 0x40;  // the version
  id[8] = (id[8] & 0x3f) | 0x80;  // the variant
  return uuid_text(id);
}

std::string uuid_of_name(std::string_view name) {
  uuid_t id;
  uuid_generate_sha1(id, *uuid_get_template("dns"), name.data(), name.size());
  return uuid_text(id);
}

}  // namespace warmroute
