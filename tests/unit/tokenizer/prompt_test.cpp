#include "tokenizer/prompt.h"

#include <gtest/gtest.h>

#include "lib/json/json_builder.h"
#include "tokenizer/engine_question.h"

namespace warmroute {
namespace {

std::optional<Prompt> read(Api api, std::string_view body) {
  return Prompt::read(api, JsonView::parse(body).value());
}

std::string messages_of(Api api, std::string_view body) {
  return json_array(read(api, body).value().messages);
}

Request request_to(std::string_view path, std::string_view body) {
  return Request::read(*find_route(path), std::make_shared<Bytes>(body), "application/json", "")
      .value();
}

TEST(Prompt, ATemplateArgumentKeepsItsEscapedName) {
  const auto prompt = read(Api::chat, R"({"messages":[{}],"chat_template_kwargs":{"\u00e9":1}})");
  EXPECT_EQ(JsonValue(prompt.value().variables())["é"].integer(), 1);
}

TEST(PromptTest, TakesTheFirstPromptOfABatch) {
  EXPECT_EQ(read(Api::completions, R"({"prompt":["x","y"]})").value().text.raw(), "\"x\"");
  EXPECT_EQ(read(Api::completions, R"({"prompt":[1, 2]})").value().ids, (Tokens{1, 2}));
  EXPECT_EQ(read(Api::completions, R"({"prompt":[[3],[4]]})").value().ids, (Tokens{3}));
  EXPECT_EQ(read(Api::generate, R"({"token_ids":[5,6]})").value().ids, (Tokens{5, 6}));
  EXPECT_EQ(read(Api::embeddings, R"({"input":["x"]})").value().text.raw(), "\"x\"");
}

TEST(PromptTest, FindsNoPromptWhereNoneCanBeKnown) {
  for (const char* body :
       {"{}", R"({"prompt":[]})", R"({"prompt":[-1]})", R"({"prompt":[4294967296]})",
        R"({"prompt":7})", R"({"prompt":"x","prompt_embeds":"AA=="})"}) {
    EXPECT_FALSE(read(Api::completions, body)) << body;
  }
  EXPECT_FALSE(read(Api::chat, R"({"messages":[]})"));
  EXPECT_FALSE(read(Api::responses, R"({"input":"x","previous_response_id":"resp_1"})"));
  EXPECT_FALSE(read(Api::rerank, R"({"prompt":"x"})"));
}

TEST(PromptTest, RefusesMorePartsThanAnyRealPromptHas) {
  auto ones = [](size_t count) {
    std::string text(2 * count + 1, ',');
    for (size_t i = 1; i < text.size(); i += 2) text[i] = '1';
    text.front() = '[';
    text.back() = ']';
    return text;
  };
  std::string chat = R"({"input":"x","messages":[{"role":"user","content":"x"}],"tools":)";
  for (Api api : {Api::responses, Api::messages}) {
    EXPECT_TRUE(read(api, chat + ones(1000) + "}"));
    EXPECT_FALSE(read(api, chat + ones(260'000) + "}"));
  }
  EXPECT_FALSE(read(Api::chat, R"({"messages":)" + ones(100'001) + "}"));
  EXPECT_TRUE(read(Api::completions, R"({"prompt":)" + ones(260'000) + "}"));
  EXPECT_FALSE(read(Api::completions, R"({"prompt":)" + ones((4 << 20) + 1) + "}"));
}

TEST(PromptTest, GenerationKeepsTheLastTokensAndPoolingTheFirst) {
  auto truncated = [](Api api, std::string_view body) {
    Tokens tokens = {1, 2, 3};
    read(api, body).value().truncate(tokens);
    return tokens;
  };
  EXPECT_EQ(truncated(Api::completions, R"({"prompt":"x","truncate_prompt_tokens":2})"),
            (Tokens{2, 3}));
  EXPECT_EQ(truncated(Api::completions,
                      R"({"prompt":"x","truncate_prompt_tokens":2,"truncation_side":"right"})"),
            (Tokens{1, 2}));
  EXPECT_EQ(truncated(Api::embeddings, R"({"input":"x","truncate_prompt_tokens":2})"),
            (Tokens{1, 2}));
  EXPECT_EQ(truncated(Api::completions, R"({"prompt":"x","truncate_prompt_tokens":-1})"),
            (Tokens{1, 2, 3}));
}

TEST(PromptTest, JoinsTheAssistantsResponseItemsIntoOneMessage) {
  EXPECT_EQ(
      messages_of(Api::responses, R"({"instructions":"s","input":[{"role":"user","content":"q"},
      {"type":"reasoning","content":[{"text":"r"}]},
      {"role":"assistant","content":[{"type":"output_text","text":"t"}]},
      {"type":"function_call","call_id":"c","name":"f","arguments":"{}"},
      {"type":"function_call_output","call_id":"c","output":"o"}]})"),
      R"([{"role":"system","content":"s"},{"role":"user","content":"q"},)"
      R"({"role":"assistant","content":"t","reasoning":"r","tool_calls":[)"
      R"({"id":"c","type":"function","function":{"name":"f","arguments":"{}"}}]},)"
      R"({"role":"tool","content":"o","tool_call_id":"c"}])");
}

TEST(PromptTest, StopsAtAnUnknownResponseItem) {
  Prompt prompt =
      read(Api::responses,
           R"({"input":[{"role":"user","content":"q"},{"type":"new"},{"role":"user"}]})")
          .value();
  EXPECT_EQ(prompt.messages.size(), 1U);
  EXPECT_TRUE(prompt.is_partial);
}

TEST(PromptTest, MakesAChatOfAnthropicBlocks) {
  EXPECT_EQ(
      messages_of(Api::messages,
                  R"({"system":[{"type":"text","text":"x-anthropic-billing-header: 1"},
      {"type":"text","text":"s"},{"type":"text","text":"t"}],"messages":[
      {"role":"assistant","content":[{"type":"thinking","thinking":"r"},{"type":"tool_use","id":"c","name":"f","input":{"k":1}}]},
      {"role":"user","content":[{"type":"text","text":"q"},{"type":"tool_result","tool_use_id":"c",
       "content":[{"type":"text","text":"o"},{"type":"text","text":"p"}]}]}]})"),
      R"([{"role":"system","content":"st"},{"role":"assistant","reasoning":"r","tool_calls":[)"
      R"({"id":"c","type":"function","function":{"name":"f","arguments":"{\"k\":1}"}}]},)"
      R"({"role":"tool","content":"o\np","tool_call_id":"c"},{"role":"user","content":"q"}])");
}

TEST(EngineQuestionTest, NamesTheModelAndNotItsAlias) {
  Request request = request_to("/v1/completions", R"({"model":"alias","prompt":"x"})");
  Prompt prompt = Prompt::read(Api::completions, *request.json()).value();
  auto question = EngineQuestion::about(request, prompt, "m");
  EXPECT_EQ(question.render_path, "/v1/completions/render");
  EXPECT_EQ(question.render_body, R"({"model":"m","prompt":"x"})");
  EXPECT_EQ(question.tokenize_body, R"({"model":"m","add_special_tokens":true,"prompt":"x"})");
}

TEST(EngineQuestionTest, NeverSendsMedia) {
  Request request =
      request_to("/v1/chat/completions", R"({"model":"m","messages":[{"role":"user","content":[
      {"type":"text","text":"before"},{"type":"image_url","image_url":{"url":"picture"}}]}]})");
  Prompt prompt = Prompt::read(Api::chat, *request.json()).value();
  auto question = EngineQuestion::about(request, prompt, "m");
  EXPECT_EQ(question.render_path, "");
  EXPECT_NE(question.tokenize_body.find("before"), std::string::npos);
  EXPECT_EQ(question.tokenize_body.find("picture"), std::string::npos);
}

TEST(EngineQuestionTest, ReadsTheIdsOfEitherRoute) {
  EXPECT_EQ(read_engine_ids(R"({"count":2,"tokens":[1,2]})"), (Tokens{1, 2}));
  EXPECT_EQ(read_engine_ids(R"( [{"token_ids":[3]},{"token_ids":[4]}] )"), (Tokens{3}));
  for (const char* reply :
       {"", "[]", "<html>", "{}", R"({"tokens":["a"]})", R"({"tokens":null})"}) {
    EXPECT_EQ(read_engine_ids(reply), std::nullopt) << reply;
  }
}

}  // namespace
}  // namespace warmroute
