// The input's first line is the Content-Type. Renaming the model changes no other part.

#include "fuzz.h"
#include "protocol/splice.h"

namespace warmroute::fuzz {

void test(std::string_view input) {
  const size_t line_end = input.find('\n');
  if (line_end == input.npos) return;
  const std::string_view content_type = input.substr(0, line_end);
  const std::string_view body = input.substr(line_end + 1);

  const auto form = parse_form(content_type, body);
  if (!form) return;
  std::string_view rest = body;
  for (const FormPart& part : *form) {
    check(lies_in(part.content, rest), "parts lie in the body, in order");
    rest.remove_prefix(part.content.data() + part.content.size() - rest.data());
  }

  const auto request = Request::read(*find_route("/v1/audio/translations"),
                                     std::make_shared<const Bytes>(body), content_type, "");
  check(request.has_value() == (find_part(*form, "model") != nullptr), "a form needs only a model");
  // No Content-Type can make a delimiter of this name, because it holds the line's end.
  constexpr std::string_view kName = "new\nname";
  if (!request) return;
  Splice splice(*request);
  splice.set_model(kName);
  const std::string text = splice.text();
  const auto changed = parse_form(content_type, text);
  check(changed && changed->size() == form->size(), "a spliced form has the same parts");
  for (size_t i = 0; i < form->size(); ++i) {
    const FormPart& before = (*form)[i];
    const FormPart& after = (*changed)[i];
    check(after.name == before.name && after.filename == before.filename, "parts keep their names");
    check(after.content == (before.name == "model" ? kName : before.content),
          "only the model changes");
  }
}

}  // namespace warmroute::fuzz
