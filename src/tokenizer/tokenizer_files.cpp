#include "tokenizer/tokenizer_files.h"

#include <unistd.h>

#include "lib/base/file.h"

namespace warmroute {

Result<TokenizerFiles> read_tokenizer_files(const std::string& path) {
  bool names_file = path.ends_with(".json");
  std::string folder = names_file ? path.substr(0, path.rfind('/') + 1) : path + "/";
  TokenizerFiles files;
  for (auto [name, content] : kTokenizerFileNames) {
    bool required = content == &TokenizerFiles::tokenizer;
    std::string file = required && names_file ? path : folder + std::string(name);
    if (!required && access(file.c_str(), F_OK) != 0) continue;
    auto text = read_file(file, kMaxTokenizerFileBytes);
    if (!text) return fail(text.error());
    files.*content = std::move(*text);
  }
  return files;
}

}  // namespace warmroute
