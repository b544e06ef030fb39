#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace warmroute {

// The Hub id that a source stands for: itself, or the model whose cache folder a path is in.
std::optional<std::string> hub_id_of(std::string_view source);

// Whether a commit or an ETag is a hash, and so safe in a path.
bool is_hub_hash(std::string_view text);

struct HubFile {
  std::string content;
  std::string commit;  // these two are empty if the Hub did not say
  std::string etag;
};

// One model's folder in the cache that Hugging Face's own clients keep. Every call blocks.
class HubCache {
 public:
  HubCache(const std::string& cache_folder, std::string_view hub_id);

  // What "main" stood for when the model was cached; empty if it was not.
  std::string commit() const;
  std::string snapshot_folder(const std::string& commit) const;
  // An empty file is noted as one that the model lacks.
  Result<> store(std::string_view name, const HubFile& file) const;
  bool is_noted_missing(const std::string& commit, std::string_view name) const;

 private:
  std::string folder_;
};

}  // namespace warmroute
