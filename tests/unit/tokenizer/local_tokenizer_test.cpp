#include "tokenizer/local_tokenizer.h"

#include "tokenizer/tiny_tokenizer.h"

namespace warmroute {
namespace {

using LocalTokenizerTest = TinyTokenizerTest;

const std::string kTurns =
    "{{ bos_token }}{% for m in messages %}<turn>{{ m.content }}{% endfor %}";
const std::string kOneMessage = R"({"messages":[{"role":"user","content":"a"}]})";

std::string words(const std::string& word, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += word + " ";
  return text;
}

std::string chat_of(const std::vector<std::string>& texts) {
  std::string body = R"({"messages":[)";
  for (const std::string& text : texts) body += R"({"role":"user","content":")" + text + "\"},";
  body.back() = ']';
  return body + "}";
}

TEST_F(LocalTokenizerTest, AddsSpecialTokensToATextButNotToAChat) {
  auto tokenizer = load(tiny_files(kTurns));
  EXPECT_EQ(encode(*tokenizer, R"({"prompt":"a\nb"})", Api::completions).ids, (Tokens{3, 1, 2, 5}));
  EXPECT_EQ(
      encode(*tokenizer, R"({"prompt":"a b","add_special_tokens":false})", Api::completions).ids,
      (Tokens{1, 2}));
  EXPECT_EQ(encode(*tokenizer, kOneMessage).ids, (Tokens{3, 4, 1}));
}

TEST_F(LocalTokenizerTest, TokenizesOnlyTheNewTurn) {
  auto tokenizer = load(tiny_files(kTurns));
  std::vector<std::string> turns = {words("a", 600), words("b", 600)};
  Encoded first = encode(*tokenizer, chat_of(turns));
  turns.push_back(words("b a", 100));
  Encoded next = encode(*tokenizer, chat_of(turns));

  EXPECT_GT(first.new_bytes, 2000U);
  EXPECT_EQ(next.new_bytes, std::string("<turn>").size() + 400);
  EXPECT_EQ(next.ids, encode(*load(tiny_files(kTurns)), chat_of(turns)).ids);
  EXPECT_EQ(next.ids.size(), 1 + 3 + 1400U);
}

TEST_F(LocalTokenizerTest, ALongChatsNextTurnNeedsNothingOfItsEarlierMessages) {
  auto tokenizer = load(tiny_files(kTurns));
  std::vector<std::string> turns;
  while (turns.size() < 100) turns.push_back(words("a", 100 + turns.size()));
  auto encode_within = [&](size_t new_bytes) {
    const std::string body = chat_of(turns);
    Prompt prompt = Prompt::read(Api::chat, JsonView::parse(body).value()).value();
    return tokenizer->encode(prompt, {.new_bytes = new_bytes});
  };
  EXPECT_FALSE(encode_within(10'000));
  ASSERT_TRUE(encode_within(SIZE_MAX));
  turns.push_back(words("b", 100));
  EXPECT_EQ(encode_within(500).value().ids, encode(*load(tiny_files(kTurns)), chat_of(turns)).ids);
}

TEST_F(LocalTokenizerTest, ValuesCountAgainstTheMemoryFarAboveTheirSize) {
  std::string body = R"({"messages":[{"role":"user","content":"a"}],"tools":[1)";
  for (int i = 0; i < 100'000; ++i) body += ",1";
  body += "]}";
  Prompt prompt = Prompt::read(Api::chat, JsonView::parse(body).value()).value();
  MemoryBudget budget(16 << 20);
  MemoryBudget::Charge charge(&budget);
  EXPECT_EQ(load(tiny_files(kTurns))->encode(prompt, {&charge}).error(), kNoMemoryToTokenize);
}

TEST_F(LocalTokenizerTest, TwoTokenizersNeverShareCachedIds) {
  auto one = load(tiny_files(kTurns, 1));
  auto other = load(tiny_files(kTurns, 6));
  EXPECT_EQ(encode(*one, kOneMessage).ids.back(), 1U);
  EXPECT_EQ(encode(*other, kOneMessage).ids.back(), 6U);
}

TEST_F(LocalTokenizerTest, TheCacheStaysWithinItsBound) {
  auto tokenizer = load(tiny_files(kTurns));
  for (int i = 0; i < 500; ++i)
    encode(*tokenizer, chat_of({std::to_string(i) + words(" a", 2000)}));
  EXPECT_LE(cache.bytes(), 1U << 20);
  EXPECT_GT(cache.bytes(), 1U << 18);
}

TEST_F(LocalTokenizerTest, ABrokenFileGivesAnError) {
  for (const char* text : {"", "{", "[]", "3", R"({"model":{"type":"BPE"}})", "\xff"}) {
    auto loaded = LocalTokenizer::load({.tokenizer = text}, "", cache);
    ASSERT_FALSE(loaded) << text;
    EXPECT_NE(loaded.error(), "");
  }
}

TEST_F(LocalTokenizerTest, ABrokenOrMissingTemplateSpoilsOnlyChats) {
  for (const char* source : {"", "{% if %}"}) {
    auto tokenizer = load(tiny_files(source));
    EXPECT_TRUE(render(*tokenizer, kOneMessage).starts_with("error: "));
    EXPECT_EQ(encode(*tokenizer, R"({"prompt":"a"})", Api::completions).ids, (Tokens{3, 1, 5}));
  }
}

TEST_F(LocalTokenizerTest, AMalformedChatGivesAnError) {
  auto tokenizer = load(tiny_files(kTurns));
  for (std::string message :
       {"1", "{}", R"({"role":"user","content":3})", R"({"role":"user","content":[[]]})",
        R"({"role":"assistant","tool_calls":[1]})", R"({"role":"user",,})",
        R"({"role":"user","content":{"type":"image_url"}})"}) {
    EXPECT_TRUE(render(*tokenizer, R"({"messages":[)" + message + "]}").starts_with("error: "))
        << message;
  }
}

TEST_F(LocalTokenizerTest, ChoosesTheTemplateAsVllmDoes) {
  const std::string with_tools = R"({"messages":[{"role":"user"}],"tools":[]})";
  TokenizerFiles files = tiny_files();
  files.config =
      R"({"chat_template":[{"name":"default","template":"config"},{"name":"tool_use","template":"tools"}]})";
  EXPECT_EQ(render(*load(files), kOneMessage), "config");
  EXPECT_EQ(render(*load(files), with_tools), "tools");
  files.chat_template = "file";
  EXPECT_EQ(render(*load(files), kOneMessage), "file");
  files.processor_template = R"({"chat_template":"processor"})";
  EXPECT_EQ(render(*load(files), kOneMessage), "processor");
  EXPECT_EQ(render(*load(files), with_tools), "tools");
  EXPECT_EQ(render(*load(files, "forced"), with_tools), "forced");
}

TEST_F(LocalTokenizerTest, NeverRunsAClientsTemplate) {
  EXPECT_EQ(render(kTurns, R"({"messages":[{"role":"user"}],"chat_template":"x"})"),
            "error: the request brings its own chat template");
}

TEST_F(LocalTokenizerTest, ReportsWhatATemplateRaises) {
  EXPECT_NE(render("{{ raise_exception('roles must alternate') }}", kOneMessage)
                .find("roles must alternate"),
            std::string::npos);
}

TEST_F(LocalTokenizerTest, KnowsTheExtrasOfTransformers) {
  EXPECT_EQ(render("{%- generation -%} x {%- endgeneration %}{{ strftime_now('%Y') | length }}{{ "
                   "eos_token }}",
                   kOneMessage),
            "x4</s>");
}

TEST_F(LocalTokenizerTest, PrintsASumAsJinjaDoes) {
  EXPECT_EQ(render("{{- ' +' + messages[0].content | upper + ('-' + 'é') + ' ' -}} .", kOneMessage),
            " +A-é .");
  EXPECT_EQ(
      render("{{ 1 + 2 }} {{ [1] + [2] }} {{ 'a' + 'b' if false else 'c' + 'd' }}", kOneMessage),
      "3 [1, 2] cd");
  EXPECT_EQ(render("{{ 'a' + 'b' == 'ab' }} {{ 'a' + 'b' in 'abc' }} {{ 'a' + 'b' or 'c' }}",
                   kOneMessage),
            "True True ab");
}

TEST_F(LocalTokenizerTest, TakesSpecialTokensFromTheModelOnlyIfTheTokenizerNamesNone) {
  TokenizerFiles files = tiny_files("{{ bos_token }}|{{ eos_token }}");
  files.model_config = R"({"bos_token_id":4,"eos_token_id":5})";
  files.config = "{}";
  EXPECT_EQ(render(*load(files), kOneMessage), "<turn>|</s>");
  files.config = R"({"eos_token":"</s>"})";
  EXPECT_EQ(render(*load(files), kOneMessage), "|</s>");
}

TEST_F(LocalTokenizerTest, StopsATextThatGrowsTooLong) {
  for (const char* source : {"{% for _ in range(40) %}{{ 'a' * 1000000 }}{% endfor %}",
                             "{{ (['a' * 1000000] * 40) | tojson | length }}"}) {
    EXPECT_TRUE(render(source, kOneMessage).starts_with("error: ")) << source;
  }
  EXPECT_EQ(render("{{ (['a' * 1000000] * 2) | tojson | length }}", kOneMessage), "2000008");
}

TEST_F(LocalTokenizerTest, LeavesTheFinalMessageOpen) {
  std::string body =
      R"({"messages":[{"role":"assistant","content":"a "}],"continue_final_message":true})";
  EXPECT_EQ(render("{{ messages[0].content }}</s>", body), "a ");
  EXPECT_EQ(render("{{ messages[0].content | trim }}</s>", body), "a");
}

TEST_F(LocalTokenizerTest, EndsAChatBeforeItsFirstMedia) {
  std::string body = R"({"messages":[{"role":"system","content":"a"},
      {"role":"user","content":[{"type":"text","text":"b"},{"type":"image_url","image_url":{"url":"x"}},{"type":"text","text":"c"}]},
      {"role":"user","content":"d"}]})";
  EXPECT_EQ(render(kTurns + "</s>", body), "<s><turn>a<turn>b");
}

TEST_F(LocalTokenizerTest, DeveloperMessagesBecomeOneSystemMessageUnlessTheTemplateKnowsThem) {
  std::string body =
      R"({"messages":[{"role":"system","content":"a"},{"role":"user","content":"q"},{"role":"developer","content":"b"}]})";
  std::string roles = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}";
  EXPECT_EQ(render(roles, body), "system:a\n\nb;user:q;");
  EXPECT_EQ(render(roles + "{# 'developer' #}", body), "system:a;user:q;developer:b;");
  EXPECT_EQ(
      render("{{ messages }}", R"({"messages":[{"role":"developer","content":"b","name":"n"}]})"),
      "[{'role': 'system', 'content': 'b', 'name': 'n'}]");
}

TEST_F(LocalTokenizerTest, DropsTheBillingLineOfASystemMessage) {
  EXPECT_EQ(
      render(kTurns,
             R"({"messages":[{"role":"system","content":"x-anthropic-billing-header: 1\na"}]})"),
      "<s><turn>a");
}

}  // namespace
}  // namespace warmroute
