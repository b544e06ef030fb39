#include "extensions/semantic_cache/local_model.h"

#include <fmt/core.h>

#include <algorithm>

#include "extensions/semantic_cache/digest.h"
#include "lib/base/text.h"

namespace warmroute::semantic {
namespace {

constexpr int64_t kUsualWindowTokens = 512;

JsonValue json_in(const std::string& file) { return JsonValue(trim(file)); }

Result<> check_modules(const ModelFiles& files) {
  for (JsonValue module : json_in(files.modules).elements()) {
    const std::string type = module["type"].string().value_or("");
    if (type.ends_with(".Pooling")) {
      if (files.pooling_config.empty()) return fail("it has no 1_Pooling/config.json");
    } else if (!type.ends_with(".Transformer") && !type.ends_with(".Normalize")) {
      return fail(fmt::format("its module {} is not supported", type));
    }
  }
  return {};
}

// Older files have a switch for each mode, and newer ones name one.
Result<bool> pools_by_first_token(JsonValue config) {
  std::string modes = config["pooling_mode"].string().value_or("");
  for (const auto& [key, value] : config.members()) {
    constexpr std::string_view kSwitch = "pooling_mode_";
    if (key.escaped().starts_with(kSwitch) && value.boolean().value_or(false))
      modes.append(modes.empty() ? "" : " and ").append(key.escaped().substr(kSwitch.size()));
  }
  if (modes.empty() || modes == "mean" || modes == "mean_tokens") return false;
  if (modes == "cls" || modes == "cls_token") return true;
  return fail(fmt::format("it pools by {}, and only mean and cls are supported", modes));
}

int64_t window_of(const ModelFiles& files) {
  if (auto stated = json_in(files.encoder_config)["max_seq_length"].integer()) return *stated;
  const int64_t positions =
      json_in(files.tokenizer.model_config)["max_position_embeddings"].integer().value_or(
          kUsualWindowTokens);
  return std::min(
      positions, json_in(files.tokenizer.config)["model_max_length"].integer().value_or(positions));
}

std::optional<int64_t> unknown_token_of(JsonValue model) {
  const std::optional<std::string> name = model["unk_token"].string();
  return name ? model["vocab"][*name].integer() : model["unk_id"].integer();
}

}  // namespace

Result<ModelRecipe> ModelRecipe::read(const ModelFiles& files) {
  if (auto supported = check_modules(files); !supported) return fail(supported.error());
  const Result<bool> first_token = pools_by_first_token(json_in(files.pooling_config));
  if (!first_token) return fail(first_token.error());
  const int64_t window = window_of(files);
  if (window < 1) return fail(fmt::format("its window is {} tokens", window));
  return ModelRecipe{static_cast<size_t>(window), *first_token,
                     unknown_token_of(json_in(files.tokenizer.tokenizer)["model"])};
}

Result<std::shared_ptr<const LocalModel>> LocalModel::load(
    std::shared_ptr<const OnnxRuntime> runtime, const ModelFiles& files) {
  auto recipe = ModelRecipe::read(files);
  if (!recipe) return fail(recipe.error());
  auto tokenizer = LocalTokenizer::load(files.tokenizer, "", TurnCache(0));
  if (!tokenizer) return fail("cannot use its tokenizer: " + tokenizer.error());
  auto encoder = OnnxEncoder::load(std::move(runtime), files.weights);
  if (!encoder) return fail("cannot use its weights: " + encoder.error());

  auto model = std::make_shared<LocalModel>();
  model->recipe_ = *recipe;
  model->tokenizer_ = std::move(*tokenizer);
  model->encoder_ = std::move(*encoder);
  model->space_ = short_form(Hasher()
                                 .add(files.weights)
                                 .add(files.tokenizer.tokenizer)
                                 .add(files.pooling_config)
                                 .finish());
  if (auto trial = model->embed(Tokens{1}); !trial) return fail("cannot run it: " + trial.error());
  return model;
}

Result<Embedding> LocalModel::embed(std::string_view text) const {
  Prompt prompt;
  prompt.text = JsonValue(prompt.keep(json_string(text)));
  prompt.add_special_tokens = true;
  const auto encoded = tokenizer_->encode(prompt);
  if (!encoded) return Embedding();
  const Tokens& ids = encoded->ids;
  // Texts that differ only past the window, or in words that the model lacks, would look the same.
  const bool has_unknown =
      recipe_.unknown_token && std::ranges::count(ids, *recipe_.unknown_token) > 0;
  if (ids.empty() || ids.size() > recipe_.window_tokens || has_unknown) return Embedding();
  return embed(ids);
}

Result<Embedding> LocalModel::embed(const Tokens& ids) const {
  const Result<TokenVectors> vectors = encoder_.run(ids);
  if (!vectors) return fail(vectors.error());
  // A sum points where the mean does.
  std::vector<float> sum(vectors->width);
  const size_t count = recipe_.takes_first_token ? sum.size() : vectors->values.size();
  for (size_t row = 0; row < count; row += sum.size()) {
    for (size_t at = 0; at < sum.size(); ++at) sum[at] += vectors->values[row + at];
  }
  return Embedding::of(space_, std::move(sum));
}

}  // namespace warmroute::semantic
