#include "extensions/semantic_cache/local_model.h"

#include <gtest/gtest.h>

namespace warmroute::semantic {
namespace {

TEST(ModelRecipe, TakesTheWindowAsSentenceTransformersDoes) {
  ModelFiles files{{.config = R"({"model_max_length":1000000000000000019884624838656})",
                    .model_config = R"({"max_position_embeddings":512})"}};
  EXPECT_EQ(ModelRecipe::read(files)->window_tokens, 512);
  files.tokenizer.config = R"({"model_max_length":384})";
  EXPECT_EQ(ModelRecipe::read(files)->window_tokens, 384);
  files.encoder_config = "{\n \"max_seq_length\": 256\n}\n";
  EXPECT_EQ(ModelRecipe::read(files)->window_tokens, 256);
}

TEST(ModelRecipe, ReadsBothFormsOfPooling) {
  const auto read = [](const char* config) {
    return ModelRecipe::read({.pooling_config = config});
  };
  EXPECT_FALSE(read("")->takes_first_token);
  EXPECT_FALSE(read(R"({"pooling_mode":"mean"})")->takes_first_token);
  EXPECT_TRUE(read(R"({"pooling_mode":"cls"})")->takes_first_token);
  EXPECT_TRUE(read(R"({"pooling_mode_cls_token":true,"pooling_mode_mean_tokens":false})")
                  ->takes_first_token);
  EXPECT_EQ(read(R"({"pooling_mode_max_tokens":true})").error(),
            "it pools by max_tokens, and only mean and cls are supported");
}

TEST(ModelRecipe, RefusesAStepThatItWouldLeaveOut) {
  EXPECT_EQ(ModelRecipe::read({.modules = R"([{"type":"models.Dense"}])"}).error(),
            "its module models.Dense is not supported");
  EXPECT_EQ(ModelRecipe::read({.modules = R"([{"type":"models.Pooling"}])"}).error(),
            "it has no 1_Pooling/config.json");
}

TEST(ModelRecipe, FindsTheUnknownToken) {
  const auto unknown = [](const char* file) { return ModelRecipe::read({{file}})->unknown_token; };
  EXPECT_EQ(unknown(R"({"model":{"unk_token":"[UNK]","vocab":{"a":1,"[UNK]":100}}})"), 100);
  EXPECT_EQ(unknown(R"({"model":{"unk_id":3}})"), 3);
  EXPECT_EQ(unknown(R"({"model":{"unk_token":null}})"), std::nullopt);
}

}  // namespace
}  // namespace warmroute::semantic
