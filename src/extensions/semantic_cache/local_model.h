#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "extensions/semantic_cache/embedding.h"
#include "extensions/semantic_cache/model_files.h"
#include "extensions/semantic_cache/onnx_runtime.h"
#include "tokenizer/local_tokenizer.h"

namespace warmroute::semantic {

// What a model's files say about the steps around its transformer.
struct ModelRecipe {
  static Result<ModelRecipe> read(const ModelFiles& files);

  size_t window_tokens = 0;
  bool takes_first_token = false;  // in place of the mean of all
  std::optional<uint32_t> unknown_token;
};

// A sentence-transformers model that runs in this process. Every call is for any thread, and
// blocks.
class LocalModel {
 public:
  static Result<std::shared_ptr<const LocalModel>> load(std::shared_ptr<const OnnxRuntime> runtime,
                                                        const ModelFiles& files);

  Result<Embedding> embed(std::string_view text) const;

 private:
  Result<Embedding> embed(const Tokens& ids) const;

  ModelRecipe recipe_;
  std::shared_ptr<const LocalTokenizer> tokenizer_;
  OnnxEncoder encoder_;
  int64_t space_ = 0;
};

}  // namespace warmroute::semantic
