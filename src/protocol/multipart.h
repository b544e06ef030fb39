#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warmroute {

struct FormPart {
  std::string name;
  std::optional<std::string> filename;
  std::string_view content;  // in the body
};

// The parts of a multipart/form-data body, in order. Nothing if it is malformed, or has more
// parts than an engine takes.
std::optional<std::vector<FormPart>> parse_form(std::string_view content_type,
                                                std::string_view body);

// The last part of that name, which is the one that an engine reads, or null.
const FormPart* find_part(const std::vector<FormPart>& form, std::string_view name);

}  // namespace warmroute
