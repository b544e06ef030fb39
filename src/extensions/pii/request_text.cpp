#include "extensions/pii/request_text.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "extensions/pii/plain_text.h"
#include "lib/json/json_skip.h"

namespace warmroute::pii {
namespace {

constexpr size_t kSliceBytes = 4 << 10;
constexpr std::string_view kAfterKey = ": ";
constexpr std::string_view kAfterValue = "\n";

// Shorter numbers are token ids and settings.
constexpr size_t kLeastDigits = 9;

bool is_base64(std::string_view escaped) {
  static constexpr auto kAllowed = [] {
    std::array<bool, 256> allowed{};
    for (char c : std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                   "0123456789+/=")) {
      allowed[static_cast<uint8_t>(c)] = true;
    }
    return allowed;
  }();
  for (size_t i = 0; i < escaped.size(); ++i) {
    if (!kAllowed[static_cast<uint8_t>(escaped[i])] && escaped.substr(i, 2) != "\\/") return false;
  }
  return true;
}

// Pictures, sound and tensors. Whatever only claims to be one is read as text.
bool is_encoded_media(std::string_view key, std::string_view escaped) {
  constexpr size_t kLeastBytes = 128;
  constexpr std::string_view kMarker = ";base64,";
  constexpr std::string_view kKeys[] = {"data",          "file_data",    "signature",
                                        "prompt_embeds", "image_embeds", "encrypted_content"};
  if (escaped.size() < kLeastBytes) return false;
  if (escaped.starts_with("data:")) {
    const size_t marker = escaped.substr(0, kLeastBytes).find(kMarker);
    return marker != escaped.npos &&
           escaped.substr(0, marker).find_first_of(" @") == escaped.npos &&
           is_base64(escaped.substr(marker + kMarker.size()));
  }
  return std::ranges::find(kKeys, key) != std::end(kKeys) && is_base64(escaped);
}

constexpr bool ends_json_word(char c) {
  return c == ',' || c == ']' || c == '}' || c == '"' || c == '[' || c == '{' || is_json_space(c);
}

}  // namespace

RequestText::RequestText(Request request) : request_(std::move(request)) {
  if (request_.json() != nullptr) json_ = request_.json()->root().raw();
}

std::string_view RequestText::next() {
  keep_overlap();
  const size_t kept = window_.size();
  while (window_.size() + kSliceBytes <= kWindowBytes) {
    if (piece_.empty() && !take_json_piece() && !take_form_piece()) break;
    const size_t size = whole_prefix_size(piece_, kSliceBytes);
    append_plain_text(window_, piece_.substr(0, size));
    piece_.remove_prefix(size);
    if (piece_.empty()) window_ += after_piece_;
  }
  if (window_.size() == kept) return {};
  std::string_view window = window_;
  if (piece_.empty()) return window;
  // Half of a long number could pass for a short one. The next window has the whole word.
  const size_t tail = window.size() - kOverlapBytes / 4;
  const size_t space = window.substr(tail).find_last_of(" \n,");
  return space == window.npos ? window : window.substr(0, tail + space);
}

void RequestText::keep_overlap() {
  if (window_.size() <= kOverlapBytes) return;
  size_t start = window_.size() - kOverlapBytes;
  const size_t space =
      std::string_view(window_).substr(start, kOverlapBytes / 4).find_first_of(" \n,");
  if (space != std::string_view::npos) start += space;
  while (start < window_.size() && continues_character(window_[start])) ++start;
  window_.erase(0, start);
}

// One flat pass, so neither depth nor duplicate keys matter.
bool RequestText::take_json_piece() {
  while (!json_.empty()) {
    const char first = json_.front();
    if (first == '"') {
      const JsonValue string(take_json_value(json_));
      if (!string) json_ = {};  // it never ends
      const std::string_view text = string.escaped();
      const bool is_key = skip_json_space(json_).starts_with(':');
      const std::string_view key = std::exchange(key_, is_key ? text : std::string_view());
      const bool is_skipped =
          !is_key && ((depth_ == 1 && key == "model") || is_encoded_media(key, text));
      piece_ = is_skipped ? std::string_view() : text;
      after_piece_ = is_key ? kAfterKey : kAfterValue;
      return true;
    }
    if (ends_json_word(first) || first == ':') {
      if (first == '{' || first == '[') ++depth_;
      if (first == '}' || first == ']') --depth_;
      json_.remove_prefix(1);
      continue;
    }
    const std::string_view word(json_.begin(), std::ranges::find_if(json_, ends_json_word));
    json_.remove_prefix(word.size());
    // At the top are settings such as a random seed. Deeper may be a tool's arguments.
    const bool is_read =
        depth_ > 1 && word.size() >= kLeastDigits && word.find('.') == std::string_view::npos;
    if (!is_read && key_.empty()) continue;
    key_ = {};
    piece_ = is_read ? word : std::string_view();
    after_piece_ = kAfterValue;
    return true;
  }
  return false;
}

bool RequestText::take_form_piece() {
  if (form_pieces_ == 2 * request_.form().size()) return false;
  const FormPart& part = request_.form()[form_pieces_ / 2];
  const bool is_key = form_pieces_++ % 2 == 0;
  after_piece_ = is_key ? kAfterKey : kAfterValue;
  if (is_key) {
    piece_ = part.name;
  } else if (part.filename && !part.filename->empty()) {
    piece_ = *part.filename;
  } else if (part.name != "model" && part.name != "seed") {
    piece_ = part.content;
  }
  return true;
}

}  // namespace warmroute::pii
