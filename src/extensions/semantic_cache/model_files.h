#pragma once

#include <string>

#include "lib/async/worker_pool.h"
#include "tokenizer/tokenizer_files.h"

namespace warmroute::semantic {

// The contents of a sentence-transformers model's files. One that is missing is empty.
struct ModelFiles {
  TokenizerFiles tokenizer;
  std::string modules;
  std::string encoder_config;
  std::string pooling_config;
  std::string weights;
};

// As sentence-transformers does, takes a bare name for one of its own models.
std::string hub_id_for(const std::string& model);

// From the folder `model`, else from Hugging Face's cache, else from the Hub.
Task<Result<ModelFiles>> gather_model_files(std::string model, WorkerPool& workers,
                                            Cancellation& stop);

}  // namespace warmroute::semantic
