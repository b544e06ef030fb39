#pragma once

#include <cstddef>
#include <cstdint>

// The C ABI of the Rust library in shim/. Every call is for any thread and may block. No panic
// leaves it.
extern "C" {

struct ShimCache;
struct ShimTokenizer;

// Empty stands for missing.
struct ShimText {
  const char* data;
  size_t size;
};

struct ShimFiles {
  ShimText tokenizer;
  ShimText config;
  ShimText model_config;
  ShimText special_tokens;
  ShimText chat_template;
  ShimText tool_template;
  ShimText processor_template;
  ShimText forced_template;
};

// Every text is JSON. With no messages, `text` is the prompt.
struct ShimPrompt {
  ShimText text;
  const ShimText* messages;
  size_t message_count;
  ShimText tools;
  ShimText variables;
  bool add_special_tokens;
};

// Receives runs of ids, and a rendered text or the cause of a failure.
struct ShimSink {
  void* context;
  void (*take_ids)(void* context, const uint32_t* ids, size_t count) noexcept;
  void (*take_text)(void* context, const char* text, size_t size) noexcept;
  // Asks for working memory, or gives some back. False if there is not that much.
  bool (*take_memory)(void* context, ptrdiff_t bytes) noexcept;
  // Asked before bytes that are not in the cache are parsed or tokenized. False ends the call.
  bool (*take_new_bytes)(void* context, size_t bytes) noexcept;
};

enum class ShimStatus : int { done, failed, has_media, no_memory, too_much_is_new };

ShimCache* shim_new_cache(size_t max_bytes);
void shim_free_cache(ShimCache* cache);
void shim_resize_cache(const ShimCache* cache, size_t max_bytes);
size_t shim_cache_bytes(const ShimCache* cache);

// Equal for files that turn any text into the same ids.
uint64_t shim_vocabulary_key(const ShimFiles* files);
// Null on failure. The tokenizer keeps the cache alive. It shares the vocabulary of `twin`, which
// is null or has the same key.
ShimTokenizer* shim_load(const ShimFiles* files, const ShimCache* cache, const ShimTokenizer* twin,
                         const ShimSink* sink);
void shim_free(ShimTokenizer* tokenizer);

ShimStatus shim_render(const ShimTokenizer* tokenizer, const ShimPrompt* prompt,
                       const ShimSink* sink);
// `new_bytes` is set to the size of the text that was not found in the cache.
ShimStatus shim_encode(const ShimTokenizer* tokenizer, const ShimPrompt* prompt,
                       const ShimSink* sink, size_t* new_bytes);
}
