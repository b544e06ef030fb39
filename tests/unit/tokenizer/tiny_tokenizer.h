#pragma once

#include <gtest/gtest.h>

#include <string>

#include "tokenizer/local_tokenizer.h"

namespace warmroute {

// Splits at spaces. Its ids are: unknown 0, "a" as given, "b" 2, <s> 3, <turn> 4, </s> 5.
inline TokenizerFiles tiny_files(std::string chat_template = "", int id_of_a = 1) {
  auto added = [](int id, const std::string& content) {
    return R"({"id":)" + std::to_string(id) + R"(,"content":")" + content +
           R"(","special":true,"single_word":false,"lstrip":false,"rstrip":false,"normalized":false})";
  };
  std::string tokenizer = R"({"version":"1.0","added_tokens":[)" + added(3, "<s>") + "," +
                          added(4, "<turn>") + "," + added(5, "</s>") +
                          R"(],"pre_tokenizer":{"type":"WhitespaceSplit"},
      "post_processor":{"type":"BertProcessing","cls":["<s>",3],"sep":["</s>",5]},
      "model":{"type":"WordLevel","unk_token":"?","vocab":{"?":0,"b":2,"<s>":3,"<turn>":4,"</s>":5,"a":)" +
                          std::to_string(id_of_a) + "}}}";
  return {.tokenizer = tokenizer,
          .config = R"({"bos_token":{"content":"<s>"},"eos_token":"</s>"})",
          .chat_template = std::move(chat_template)};
}

class TinyTokenizerTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!kHasLocalTokenizers) GTEST_SKIP() << kNoLocalTokenizers;
  }

  std::shared_ptr<const LocalTokenizer> load(const TokenizerFiles& files,
                                             std::string_view forced_template = "") {
    auto loaded = LocalTokenizer::load(files, forced_template, cache);
    EXPECT_TRUE(loaded) << loaded.error();
    return loaded.value();
  }

  // The text, or "error: " and the cause.
  static std::string render(const LocalTokenizer& tokenizer, std::string_view body,
                            Api api = Api::chat) {
    Prompt prompt = Prompt::read(api, JsonView::parse(body).value()).value();
    auto text = tokenizer.render(prompt);
    return text ? *text : "error: " + text.error();
  }

  std::string render(const std::string& chat_template, std::string_view body, Api api = Api::chat) {
    return render(*load(tiny_files(chat_template)), body, api);
  }

  static Encoded encode(const LocalTokenizer& tokenizer, std::string_view body,
                        Api api = Api::chat) {
    Prompt prompt = Prompt::read(api, JsonView::parse(body).value()).value();
    return tokenizer.encode(prompt).value();
  }

  TurnCache cache{1 << 20};
};

}  // namespace warmroute
