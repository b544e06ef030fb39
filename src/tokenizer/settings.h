#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "lib/base/clock.h"

namespace warmroute {

struct TokenizerSettings {
  // By model name: a folder, a tokenizer.json, a Hub id, or "engine".
  std::map<std::string, std::string> sources;
  // By model name: the file that the engines were given as --chat-template.
  std::map<std::string, std::string> chat_templates;
  Duration wait = std::chrono::seconds(1);
  size_t max_loaded = 16;
  size_t max_loaded_bytes = size_t{2} << 30;
  size_t max_working_bytes = 256 << 20;
  size_t cache_bytes = 256 << 20;
  // After a model's first requests, one in this many is compared with the engine. 0: none at all.
  size_t check_every = 1000;

  bool operator==(const TokenizerSettings&) const = default;
};

}  // namespace warmroute
