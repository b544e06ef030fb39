#include "protocol/reply_fields.h"

#include <algorithm>
#include <limits>

#include "lib/base/find_word.h"
#include "lib/base/text.h"

namespace warmroute {
namespace {

// A token that reaches this size is of no interest.
constexpr size_t kMaxTokenBytes = 128;
constexpr char kResponseIdStart[] = "resp_";

bool ends_count(char c) { return c == ',' || c == '}' || is_json_space(c); }

}  // namespace

bool ReplyFields::may_learn_from(std::string_view document) const {
  if (wants_id() && find_word(document, kResponseIdStart) != std::string_view::npos) {
    return true;
  }
  constexpr char kKey[] = "usage\"";
  for (size_t at; (at = find_word(document, kKey)) != std::string_view::npos;) {
    document.remove_prefix(at + std::string_view(kKey).size());
    if (!document.starts_with(":null") && !document.starts_with(": null")) return true;
  }
  return false;
}

void ReplyFields::start_document() {
  state_ = State::start;
  expects_value_ = false;
  depth_ = 0;
}

void ReplyFields::feed(std::string_view piece) {
  const char* end = piece.data() + piece.size();
  for (const char* at = piece.data(); at != end && state_ != State::done;) {
    if (state_ == State::start || state_ == State::between_tokens) {
      read_punctuation(*at++);
      continue;
    }
    const char* stop = nullptr;
    if (state_ != State::count) {
      stop = skip_.advance(at, end);
    } else if (const char* found = std::find_if(at, end, ends_count); found != end) {
      stop = found;
    }
    if (state_ != State::skipping) {
      token_.append(at, std::min<size_t>((stop ? stop : end) - at, kMaxTokenBytes - token_.size()));
    }
    if (stop == nullptr) return;
    at = stop;
    finish_token();
  }
}

void ReplyFields::read_punctuation(char c) {
  if (is_json_space(c)) return;
  if (state_ == State::start) {
    state_ = c == '{' ? State::between_tokens : State::done;
    scopes_[depth_++] = Scope::root;
    token_.clear();
  } else if (expects_value_) {
    expects_value_ = false;
    start_value(c);
  } else if (c == ':') {
    expects_value_ = true;
  } else if (c == '"') {
    state_ = State::key;
    skip_ = JsonSkip::after(c);
    token_.clear();
  } else if (c == '}' && --depth_ == 0) {
    state_ = State::done;
  }
}

void ReplyFields::start_value(char c) {
  const Scope scope = scopes_[depth_ - 1];
  const Scope inner = c == '{' ? scope_for_key() : Scope::ignored;
  const bool is_id = c == '"' && token_ == "id" && wants_id() &&
                     (scope == Scope::root || scope == Scope::envelope);
  count_ = c >= '0' && c <= '9' ? count_for_key() : Count::none;
  token_.clear();
  if (inner != Scope::ignored) {
    scopes_[depth_++] = inner;
  } else if (count_ != Count::none) {
    state_ = State::count;
    token_ += c;
  } else if (c == '"' || c == '{' || c == '[') {
    state_ = is_id ? State::id : State::skipping;
    skip_ = JsonSkip::after(c);
  }
}

void ReplyFields::finish_token() {
  if (token_.size() == kMaxTokenBytes) {
    token_.clear();
  } else if (state_ == State::key) {
    token_.pop_back();  // the closing quote
  } else if (state_ == State::id && token_.starts_with(kResponseIdStart)) {
    response_id_.assign(token_, 0, token_.size() - 1);
  } else if (state_ == State::count) {
    // Cohere's counts are floats.
    if (token_.ends_with(".0")) token_.resize(token_.size() - 2);
    const auto value = parse_integer(token_);
    if (value && *value <= std::numeric_limits<int32_t>::max()) store_count(*value);
  }
  state_ = State::between_tokens;
}

ReplyFields::Scope ReplyFields::scope_for_key() const {
  const Scope scope = scopes_[depth_ - 1];
  const std::string_view key = token_;
  if (scope == Scope::root && (key == "response" || key == "message")) return Scope::envelope;
  if ((scope == Scope::root || scope == Scope::envelope) && key == "usage") return Scope::usage;
  if (scope == Scope::usage && (key == "prompt_tokens_details" || key == "input_tokens_details")) {
    return Scope::details;
  }
  // The rest are Cohere's.
  if (scope == Scope::root && key == "delta") return Scope::delta;
  if (scope == Scope::root && key == "meta") return Scope::meta;
  if (scope == Scope::delta && key == "usage") return Scope::usage;
  if ((scope == Scope::usage || scope == Scope::meta) && key == "billed_units")
    return Scope::billed;
  return Scope::ignored;
}

ReplyFields::Count ReplyFields::count_for_key() const {
  const Scope scope = scopes_[depth_ - 1];
  const std::string_view key = token_;
  if (scope == Scope::details && key == "cached_tokens") return Count::cached;
  if (scope != Scope::usage && scope != Scope::billed) return Count::none;
  if (key == "prompt_tokens" || key == "input_tokens") return Count::input;
  if (key == "completion_tokens" || key == "output_tokens") return Count::output;
  if (key == "cache_read_input_tokens") return Count::cache_read;
  if (key == "cache_creation_input_tokens") return Count::cache_written;
  if (key == "cached_tokens") return Count::cached;
  if (scope == Scope::billed && key == "image_tokens") return Count::images;
  return Count::none;
}

void ReplyFields::store_count(uint32_t value) {
  if (count_ == Count::output) usage_.output_tokens = value;
  if (count_ == Count::cached || count_ == Count::cache_read) usage_.cached_tokens = value;
  if (count_ == Count::output || count_ == Count::cached) return;

  if (count_ == Count::input) input_tokens_ = value;
  if (count_ == Count::cache_read) cache_read_tokens_ = value;
  if (count_ == Count::cache_written) cache_written_tokens_ = value;
  if (count_ == Count::images) image_tokens_ = value;
  usage_.prompt_tokens = input_tokens_ + cache_read_tokens_ + cache_written_tokens_ + image_tokens_;
}

}  // namespace warmroute
