#include "tokenizer/local_tokenizer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "tokenizer/shim.h"

namespace warmroute {

#if WARMROUTE_HAS_SHIM

namespace {

ShimText shim_text(std::string_view text) { return {text.data(), text.size()}; }

ShimFiles shim_files(const TokenizerFiles& files, std::string_view forced_template) {
  return {shim_text(files.tokenizer),          shim_text(files.config),
          shim_text(files.model_config),       shim_text(files.special_tokens),
          shim_text(files.chat_template),      shim_text(files.tool_template),
          shim_text(files.processor_template), shim_text(forced_template)};
}

struct Output {
  ShimSink sink() { return {this, take_ids, take_text, take_memory, take_new_bytes}; }

  static void take_ids(void* self, const uint32_t* run, size_t count) noexcept {
    Tokens& all = static_cast<Output*>(self)->encoded.ids;
    all.insert(all.end(), run, run + count);
  }
  static void take_text(void* self, const char* data, size_t size) noexcept {
    static_cast<Output*>(self)->text.assign(data, size);
  }

  static bool take_memory(void* self, ptrdiff_t bytes) noexcept {
    MemoryBudget::Charge* charge = static_cast<Output*>(self)->limits.memory;
    return charge == nullptr || charge->resize(charge->bytes() + bytes);
  }

  static bool take_new_bytes(void* self, size_t bytes) noexcept {
    size_t& left = static_cast<Output*>(self)->limits.new_bytes;
    return std::exchange(left, left - std::min(left, bytes)) >= bytes;
  }

  EncodeLimits limits;
  Encoded encoded;
  std::string text;
};

// The shim reports media, because only it parses the messages.
template <class Call>
Result<Output> run(Prompt& prompt, Call call) {
  if (prompt.own_template) return fail("the request brings its own chat template");
  std::vector<ShimText> messages;
  messages.reserve(prompt.messages.size());
  for (std::string_view message : prompt.messages) messages.push_back(shim_text(message));
  std::string variables = prompt.variables();
  ShimPrompt input{shim_text(prompt.text.raw()),  messages.data(),      messages.size(),
                   shim_text(prompt.tools.raw()), shim_text(variables), prompt.add_special_tokens};
  Output output;
  ShimStatus status = call(input, output);
  if (status == ShimStatus::done) return output;
  if (status == ShimStatus::failed) return fail(std::move(output.text));
  if (status == ShimStatus::no_memory) return fail(std::string(kNoMemoryToTokenize));
  if (status == ShimStatus::too_much_is_new) return fail("too little of it is in the cache");
  if (!prompt.cut_at_media()) return fail("a message has a part of an unknown kind");
  return run(prompt, call);
}

}  // namespace

TurnCache::TurnCache(size_t max_bytes) : cache_(shim_new_cache(max_bytes), shim_free_cache) {}

size_t TurnCache::bytes() const { return shim_cache_bytes(cache_.get()); }

void TurnCache::resize(size_t max_bytes) const { shim_resize_cache(cache_.get(), max_bytes); }

uint64_t LocalTokenizer::vocabulary_key(const TokenizerFiles& files) {
  const ShimFiles input = shim_files(files, "");
  return shim_vocabulary_key(&input);
}

Result<std::shared_ptr<const LocalTokenizer>> LocalTokenizer::load(const TokenizerFiles& files,
                                                                   std::string_view forced_template,
                                                                   const TurnCache& cache,
                                                                   const LocalTokenizer* twin) {
  const ShimFiles input = shim_files(files, forced_template);
  Output output;
  ShimSink sink = output.sink();
  ShimTokenizer* loaded = shim_load(&input, cache.cache_.get(),
                                    twin != nullptr ? twin->tokenizer_.get() : nullptr, &sink);
  if (loaded == nullptr) return fail(std::move(output.text));
  auto tokenizer = std::make_shared<LocalTokenizer>();
  tokenizer->tokenizer_.reset(loaded, shim_free);
  Prompt probe = *Prompt::read(Api::chat, *JsonView::parse(kLateSystemChat));
  tokenizer->folds_system_ = !tokenizer->render(probe);
  const auto config = JsonView::parse(files.model_config);
  tokenizer->is_harmony_ = config && (*config)["model_type"].equals("gpt_oss");
  return tokenizer;
}

Result<Encoded> LocalTokenizer::encode(Prompt& prompt, EncodeLimits limits) const {
  auto result = run(prompt, [&](const ShimPrompt& input, Output& output) {
    output.limits = limits;
    output.encoded.ids.reserve(prompt.size_in_bytes() / 3 + 64);
    ShimSink sink = output.sink();
    return shim_encode(tokenizer_.get(), &input, &sink, &output.encoded.new_bytes);
  });
  if (!result) return fail(std::move(result.error()));
  return std::move(result->encoded);
}

Result<std::string> LocalTokenizer::render(Prompt& prompt) const {
  auto result = run(prompt, [&](const ShimPrompt& input, Output& output) {
    ShimSink sink = output.sink();
    return shim_render(tokenizer_.get(), &input, &sink);
  });
  if (!result) return fail(std::move(result.error()));
  return std::move(result->text);
}

#else

TurnCache::TurnCache(size_t) {}
size_t TurnCache::bytes() const { return 0; }
void TurnCache::resize(size_t) const {}
uint64_t LocalTokenizer::vocabulary_key(const TokenizerFiles&) { return 0; }

Result<std::shared_ptr<const LocalTokenizer>> LocalTokenizer::load(const TokenizerFiles&,
                                                                   std::string_view,
                                                                   const TurnCache&,
                                                                   const LocalTokenizer*) {
  return fail(kNoLocalTokenizers);
}
Result<Encoded> LocalTokenizer::encode(Prompt&, EncodeLimits) const {
  return fail(kNoLocalTokenizers);
}
Result<std::string> LocalTokenizer::render(Prompt&) const { return fail(kNoLocalTokenizers); }

#endif

}  // namespace warmroute
