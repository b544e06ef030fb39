#include "protocol/multipart.h"

#include "protocol/multipart_syntax.h"

namespace warmroute {

std::optional<std::vector<FormPart>> parse_form(std::string_view content_type,
                                                std::string_view body) {
  using namespace multipart;
  // Starlette takes 1,000 fields and 1,000 files.
  constexpr size_t kMaxParts = 2000;
  const std::string delimiter = delimiter_of(content_type).value_or("");
  if (delimiter.empty()) return std::nullopt;
  const std::string_view opening = opening_of(delimiter);
  const size_t start = find_delimiter(body, opening);
  if (start == kNowhere) return std::nullopt;
  body.remove_prefix(start + opening.size());

  std::vector<FormPart> parts;
  while (!body.starts_with("--")) {
    const size_t size = find_delimiter(body, delimiter);
    if (size == kNowhere || parts.size() == kMaxParts) return std::nullopt;
    auto part = parse_part(body.substr(0, size));
    if (!part) return std::nullopt;
    parts.push_back(std::move(*part));
    body.remove_prefix(size + delimiter.size());
  }
  return parts;
}

const FormPart* find_part(const std::vector<FormPart>& form, std::string_view name) {
  for (auto part = form.rbegin(); part != form.rend(); ++part) {
    if (part->name == name) return &*part;
  }
  return nullptr;
}

}  // namespace warmroute
