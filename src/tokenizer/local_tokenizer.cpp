#include "tokenizer/local_tokenizer.h"

#include <malloc.h>

#include <vector>

#include "tokenizer/shim.h"

namespace warmroute {

#if WARMROUTE_HAS_SHIM

namespace {

ShimText shim_text(std::string_view text) { return {text.data(), text.size()}; }

struct Output {
  ShimSink sink() { return {this, take_ids, take_text}; }

  static void take_ids(void* self, const uint32_t* run, size_t count) noexcept {
    Tokens& all = static_cast<Output*>(self)->encoded.ids;
    all.insert(all.end(), run, run + count);
  }
  static void take_text(void* self, const char* data, size_t size) noexcept {
    static_cast<Output*>(self)->text.assign(data, size);
  }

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
  if (!prompt.cut_at_media()) return fail("a message has a part of an unknown kind");
  return run(prompt, call);
}

}  // namespace

TurnCache::TurnCache(size_t max_bytes) : cache_(shim_new_cache(max_bytes), shim_free_cache) {}

size_t TurnCache::bytes() const { return shim_cache_bytes(cache_.get()); }

Result<std::shared_ptr<const LocalTokenizer>> LocalTokenizer::load(const TokenizerFiles& files,
                                                                   std::string_view forced_template,
                                                                   const TurnCache& cache) {
  ShimFiles input{shim_text(files.tokenizer),          shim_text(files.config),
                  shim_text(files.model_config),       shim_text(files.special_tokens),
                  shim_text(files.chat_template),      shim_text(files.tool_template),
                  shim_text(files.processor_template), shim_text(forced_template)};
  Output output;
  ShimSink sink = output.sink();
  ShimTokenizer* loaded = shim_load(&input, cache.cache_.get(), &sink);
#ifdef __GLIBC__
  malloc_trim(0);  // parsing takes several times what the tokenizer keeps
#endif
  if (loaded == nullptr) return fail(std::move(output.text));
  auto tokenizer = std::make_shared<LocalTokenizer>();
  tokenizer->tokenizer_.reset(loaded, shim_free);
  return tokenizer;
}

Result<Encoded> LocalTokenizer::encode(Prompt& prompt) const {
  auto result = run(prompt, [&](const ShimPrompt& input, Output& output) {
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

Result<std::shared_ptr<const LocalTokenizer>> LocalTokenizer::load(const TokenizerFiles&,
                                                                   std::string_view,
                                                                   const TurnCache&) {
  return fail(kNoLocalTokenizers);
}
Result<Encoded> LocalTokenizer::encode(Prompt&) const { return fail(kNoLocalTokenizers); }
Result<std::string> LocalTokenizer::render(Prompt&) const { return fail(kNoLocalTokenizers); }

#endif

}  // namespace warmroute
