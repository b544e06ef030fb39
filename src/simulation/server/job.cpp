#include "simulation/server/job.h"

#include <numeric>
#include <utility>

namespace warmroute::sim {

Job::Job(Model job_model, std::string salt, Tokens prompt, uint32_t output_tokens)
    : model(std::move(job_model)),
      cache_salt(std::move(salt)),
      tokens_(std::move(prompt)),
      prompt_tokens_(tokens_.size()) {
  uint64_t context = std::accumulate(tokens_.begin(), tokens_.end(), uint64_t{0}, hash_with);
  tokens_.reserve(prompt_tokens_ + output_tokens);
  for (uint32_t i = 0; i < output_tokens; ++i) {
    tokens_.push_back(model.tokenizer.next_word(context));
    context = hash_with(context, tokens_.back());
  }
}

std::vector<uint64_t> Job::block_hashes(uint32_t block_tokens) const {
  std::vector<uint64_t> hashes(tokens_.size() / block_tokens);
  uint64_t chain = hash_text(cache_salt, hash_text(model.name));
  auto block = tokens_.begin();
  for (uint64_t& hash : hashes) {
    hash = chain = std::accumulate(block, block + block_tokens, chain, hash_with);
    block += block_tokens;
  }
  return hashes;
}

}  // namespace warmroute::sim
