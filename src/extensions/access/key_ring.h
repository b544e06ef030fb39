#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"
#include "lib/base/sha256.h"
#include "proxy/client_key.h"

namespace warmroute {

// The keys of a key file, kept as SHA-256 digests. Immutable.
class KeyRing {
 public:
  // An error names the line, and never quotes the file.
  static Result<KeyRing> parse(std::string_view file_text, const std::string& path);

  // Null for an unknown key. The time taken says nothing of any key.
  std::shared_ptr<const ClientKey> find(std::string_view presented) const;
  // What every key of that name allows, or null.
  std::shared_ptr<const ClientKey> named(std::string_view name) const;
  std::set<std::string_view> names() const;
  bool has_daily_budgets() const;

 private:
  struct Entry {
    Sha256 digest;
    std::shared_ptr<const ClientKey> key;
  };

  std::vector<Entry> entries_;  // sorted by digest
};

}  // namespace warmroute
