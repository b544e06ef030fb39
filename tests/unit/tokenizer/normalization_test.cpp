// What a chat template is given, against vectors that vLLM's own code produced.

#include <nlohmann/json.hpp>

#include "lib/base/file.h"
#include "tokenizer/tiny_tokenizer.h"

namespace warmroute {
namespace {

using Json = nlohmann::ordered_json;
using NormalizationTest = TinyTokenizerTest;

Json vectors() {
  return Json::parse(read_file("unit/tokenizer/vllm-chat-normalisation.json").value());
}

TEST_F(NormalizationTest, MessagesAndToolsMatchVllmInBothContentFormats) {
  const std::string dump = "[{{ messages | tojson }}, {{ tools | tojson }}]";
  const std::string loop =
      "{% for m in messages %}{% for p in m.content %}{% endfor %}{% endfor %}";
  const Json cases = vectors()["requests"];
  ASSERT_EQ(cases.size(), 6U);
  for (const Json& test : cases) {
    for (const auto& [format, source] : {std::pair{"string", dump}, {"openai", loop + dump}}) {
      Json expected = Json::array({test[format]["conversation"], test["tools"]});
      EXPECT_EQ(Json::parse(render(source, test["request"].dump())).dump(), expected.dump())
          << test["meaning"];
    }
  }
}

TEST_F(NormalizationTest, VariablesMatchVllm) {
  const Json cases = vectors()["requests"];
  for (const Json& test : cases) {
    for (const auto& [name, value] : test["template_kwargs"].items()) {
      EXPECT_EQ(render("{{ " + name + " | tojson }}", test["request"].dump()), value.dump())
          << name;
    }
  }
}

TEST_F(NormalizationTest, DetectsTheContentFormatAsVllmDoes) {
  const Json cases = vectors()["content_format_detection"];
  ASSERT_EQ(cases.size(), 6U);
  for (const Json& test : cases) {
    std::string source =
        "{{ 'string' if messages[0].content is string else 'openai' }}{% if false %}" +
        test["template"].get<std::string>() + "{% endif %}";
    EXPECT_EQ(render(source, R"({"messages":[{"role":"user","content":"a"}]})"),
              test["format"].get<std::string>())
        << source;
  }
}

TEST_F(NormalizationTest, PrintsValuesAsPythonDoes) {
  const Json printing = vectors()["value_printing"];
  std::string body =
      R"({"messages":[{"role":"user"}],"chat_template_kwargs":{"v":)" + printing["v"].dump() + "}}";
  for (const Json& test : printing["cases"]) {
    EXPECT_EQ(render(test["template"].get<std::string>(), body), test["output"].get<std::string>());
  }
}

}  // namespace
}  // namespace warmroute
