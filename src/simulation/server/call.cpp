#include "simulation/server/call.h"

#include <charconv>

#include "lib/base/text.h"
#include "lib/base/uuid.h"

namespace warmroute::sim {

std::string_view Call::form_field(std::string_view name) const {
  const FormPart* part = find_part(form, name);
  return part == nullptr ? std::string_view() : part->content;
}

std::string Call::reply_id(std::string_view prefix) const {
  const std::optional<std::string_view> given = head.find("x-request-id");
  return std::string(prefix).append(given ? std::string(*given) : random_uuid());
}

std::string json_array(std::span<const uint32_t> numbers) {
  constexpr size_t kLongestItem = 11;
  std::string text(numbers.size() * kLongestItem + 2, '[');
  char* end = text.data() + 1;
  for (uint32_t number : numbers) {
    end = std::to_chars(end, end + kLongestItem, number).ptr;
    *end++ = ',';
  }
  if (!numbers.empty()) --end;
  *end++ = ']';
  text.resize(end - text.data());
  return text;
}

std::string json_text(const Model& model, std::span<const uint32_t> tokens) {
  return json_string(model.tokenizer.decode(tokens));
}

}  // namespace warmroute::sim
