#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "simulation/server/tokenizer.h"

namespace warmroute::sim {

struct Model {
  std::string name;
  std::string root;
  std::string parent;    // a LoRA adapter's base model; otherwise empty
  uint32_t lora_id = 0;  // 0 for a base model
  Tokenizer tokenizer;
};

// One sequence to generate. Its output follows from its prompt, so all of it is known at the start.
class Job {
 public:
  Job(Model job_model, std::string salt, Tokens prompt, uint32_t output_tokens);

  std::span<const uint32_t> prompt() const { return std::span(tokens_).first(prompt_tokens_); }
  std::span<const uint32_t> output() const { return std::span(tokens_).subspan(prompt_tokens_); }
  const Tokens& tokens() const { return tokens_; }

  // One for each full block, of all tokens up to its end, the model and the salt.
  std::vector<uint64_t> block_hashes(uint32_t block_tokens) const;

  Model model;
  std::string cache_salt;
  bool is_prefilled = false;  // by another engine

 private:
  Tokens tokens_;
  size_t prompt_tokens_;
};

}  // namespace warmroute::sim
