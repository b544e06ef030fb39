#include "protocol/multipart.h"

#include "protocol/multipart_stream.h"

namespace warmroute {

std::optional<std::vector<FormPart>> parse_form(std::string_view content_type,
                                                std::string_view body) {
  // Starlette takes 1,000 fields and 1,000 files.
  constexpr size_t kMaxParts = 2000;
  std::vector<FormPart> parts;
  const auto on_part = [&](const FormPart& part) {
    if (parts.size() <= kMaxParts) parts.push_back(part);
  };
  // In a single piece, each part's content comes whole.
  FormStream form(content_type, {on_part, [&](auto content) { parts.back().content = content; }});
  if (!form.feed(body) || !form.ended() || parts.size() > kMaxParts) return std::nullopt;
  return parts;
}

const FormPart* find_part(const std::vector<FormPart>& form, std::string_view name) {
  for (auto part = form.rbegin(); part != form.rend(); ++part) {
    if (part->name == name) return &*part;
  }
  return nullptr;
}

}  // namespace warmroute
