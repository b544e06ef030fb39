#pragma once

#include <array>
#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace warmroute {

// The contents of a model's tokenizer files. All but the first may be missing, and so empty.
struct TokenizerFiles {
  std::string tokenizer;
  std::string config;
  std::string model_config;
  std::string special_tokens;
  std::string chat_template;
  std::string tool_template;
  std::string processor_template;
};

struct TokenizerFileName {
  std::string_view name;
  std::string TokenizerFiles::* content;
};

inline constexpr std::array<TokenizerFileName, 7> kTokenizerFileNames = {{
    {"tokenizer.json", &TokenizerFiles::tokenizer},
    {"tokenizer_config.json", &TokenizerFiles::config},
    {"config.json", &TokenizerFiles::model_config},
    {"special_tokens_map.json", &TokenizerFiles::special_tokens},
    {"chat_template.jinja", &TokenizerFiles::chat_template},
    {"additional_chat_templates/tool_use.jinja", &TokenizerFiles::tool_template},
    {"chat_template.json", &TokenizerFiles::processor_template},
}};

inline constexpr size_t kMaxTokenizerFileBytes = 128 << 20;

// Blocks. `path` is a folder, or a tokenizer's .json file with the others beside it.
Result<TokenizerFiles> read_tokenizer_files(const std::string& path);

}  // namespace warmroute
