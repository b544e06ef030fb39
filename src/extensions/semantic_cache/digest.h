#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

struct evp_md_ctx_st;

namespace warmroute::semantic {

using Digest = std::array<std::byte, 32>;

inline int64_t short_form(const Digest& digest) {
  int64_t number = 0;
  std::memcpy(&number, digest.data(), sizeof(number));
  return number;
}

struct DigestHash {
  size_t operator()(const Digest& digest) const { return short_form(digest); }
};

// SHA-256 of a list of texts. Lists that differ only in where a text ends have different digests.
class Hasher {
 public:
  Hasher();
  Hasher& add(std::string_view text);
  Hasher& add(const Digest& digest);
  Digest finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace warmroute::semantic
