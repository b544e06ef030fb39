#include "protocol/token_guess.h"

#include <algorithm>

#include "lib/json/json_skip.h"
#include "protocol/request.h"

namespace warmroute {
namespace {

// Vision models take some hundreds to a few thousand tokens for a picture.
constexpr size_t kMostBytesCountedOfMedia = size_t{1500} * kBytesPerToken;

bool holds_media(std::string_view key) {
  return key == R"("url")" || key == R"("image_url")" || key == R"("data")" ||
         key == R"("file_data")" || key == R"("image_embeds")" || key == R"("prompt_embeds")";
}

}  // namespace

uint32_t guess_prompt_tokens(const Request& request) {
  if (request.json() == nullptr) return 0;
  std::string_view rest = request.body();
  size_t bytes = rest.size();
  for (std::string_view previous; rest.size() > kMostBytesCountedOfMedia;) {
    rest.remove_prefix(std::min(rest.find('"'), rest.size()));
    const std::string_view string = take_json_value(rest);
    if (string.empty()) break;
    if (holds_media(previous))
      bytes -= string.size() - std::min(string.size(), kMostBytesCountedOfMedia);
    previous = string;
  }
  return std::min<size_t>(bytes / kBytesPerToken, UINT32_MAX);
}

}  // namespace warmroute
