#pragma once

#include <functional>
#include <memory>
#include <string>

#include "extensions/semantic_cache/entry.h"
#include "lib/base/result.h"
#include "lib/sqlite/database.h"

namespace warmroute::semantic {

// The cache on disk, for one thread at a time. Every call blocks.
class EntryFile {
 public:
  static constexpr int64_t kFormat = 1;
  using Reader = std::function<void(RankedEntry)>;

  // Passes each entry to `read`, the least recently used first. A damaged file is set aside.
  static Result<std::unique_ptr<EntryFile>> open(const std::string& folder, const Reader& read);

  explicit EntryFile(const std::string& path) : database_(path) {}

  // All or nothing.
  Result<> save(const Changes& changes);

 private:
  Result<> load(const Reader& read);
  bool is_damaged();

  sqlite::Database database_;
};

}  // namespace warmroute::semantic
