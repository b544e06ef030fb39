#include "lib/base/file.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace warmroute {

Result<std::string> read_file(const std::string& path, size_t max_bytes) {
  auto cannot_read = [&](const std::string& cause) {
    return fail("cannot read " + path + ": " + cause);
  };
  auto close = [](FILE* file) { std::fclose(file); };
  std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  if (!file) return cannot_read(system_error_text(errno));
  std::string text;
  char piece[16384];
  while (size_t size = std::fread(piece, 1, sizeof piece, file.get())) {
    text.append(piece, size);
    if (text.size() > max_bytes) {
      return cannot_read("it is larger than " + std::to_string(max_bytes) + " bytes");
    }
  }
  if (std::ferror(file.get()) != 0) return cannot_read(system_error_text(errno));
  return text;
}

std::string system_error_text(int number) { return std::generic_category().message(number); }

}  // namespace warmroute
