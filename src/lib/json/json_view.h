#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

// Reads JSON in place, as the engine's parser (Python's json) will: keys are unescaped, the last
// duplicate wins, and NaN, Infinity, a byte order mark and lone surrogates are accepted. Otherwise
// a request could be routed as one model and served as another.
//
// The encoding and the top level's grammar are checked. What is inside strings and nested values
// is the engine's to judge: walking a malformed value is safe, and ends at the fault.

namespace warmroute {

enum class JsonType { missing, null, boolean, number, string, array, object };

struct JsonMember;
template <class Item>
class JsonItems;

// One value's text, which must outlive it. Asking a value for what it is not gives nothing, so
// calls chain: body["stream_options"]["include_usage"].boolean().
class JsonValue {
 public:
  JsonValue() = default;
  // `raw` is one value, with no space around it.
  explicit JsonValue(std::string_view raw) : raw_(raw) {}

  std::string_view raw() const { return raw_; }
  JsonType type() const;
  explicit operator bool() const { return !raw_.empty(); }
  bool is_null() const { return raw_ == "null"; }
  bool is_missing_or_null() const { return raw_.empty() || is_null(); }
  bool is_string() const { return raw_.size() >= 2 && raw_[0] == '"'; }
  bool is_array() const { return raw_.starts_with('['); }
  bool is_object() const { return raw_.starts_with('{'); }

  std::optional<bool> boolean() const;
  std::optional<int64_t> integer() const;  // written with no fraction or exponent
  std::optional<double> number() const;

  // Unescaped, in UTF-8. An escaped lone surrogate becomes U+FFFD.
  std::optional<std::string> string() const;
  void append_string_to(std::string& out) const;
  // Whether this is a string that unescapes to `text`.
  bool equals(std::string_view text) const {
    if (!is_string()) return false;
    // Most strings differ in their first byte.
    return (text.empty() || raw_[1] == text[0] || raw_[1] == '\\') && unescapes_to(text);
  }
  // A string's text between the quotes, escapes and all.
  std::string_view escaped() const {
    return is_string() ? raw_.substr(1, raw_.size() - 2) : std::string_view();
  }

  // These scan the value as they go, and allocate nothing. Members include duplicates.
  JsonItems<JsonMember> members() const;
  JsonItems<JsonValue> elements() const;
  // The last member of that name. To read several from a large object, walk members() once.
  JsonValue operator[](std::string_view key) const;

 private:
  bool unescapes_to(std::string_view text) const;

  std::string_view raw_;
};

struct JsonMember {
  JsonValue key;  // a string: use key.equals("name")
  JsonValue value;
};

// The members of an object or the elements of an array, for one range-for.
template <class Item>
class JsonItems {
 public:
  class Iterator {
   public:
    explicit Iterator(std::string_view rest) : rest_(rest) { ++*this; }
    const Item& operator*() const { return item_; }
    const Item* operator->() const { return &item_; }
    Iterator& operator++();
    bool operator==(std::default_sentinel_t) const { return done_; }

   private:
    std::string_view rest_;  // from the bracket or comma before the next item
    Item item_;
    bool done_ = false;
  };

  explicit JsonItems(std::string_view container) : container_(container) {}
  Iterator begin() const { return Iterator(container_); }
  std::default_sentinel_t end() const { return {}; }
  bool empty() const { return begin() == end(); }

 private:
  std::string_view container_;
};

template <>
JsonItems<JsonMember>::Iterator& JsonItems<JsonMember>::Iterator::operator++();
template <>
JsonItems<JsonValue>::Iterator& JsonItems<JsonValue>::Iterator::operator++();

enum class JsonFault { invalid, not_an_object, too_many_members };

// A JSON object whose top-level members have been found, in one pass.
class JsonView {
 public:
  static constexpr size_t kMaxMembers = 65536;

  // `text` must outlive the view. It needs no padding.
  static Result<JsonView, JsonFault> parse(std::string_view text);

  // From the opening brace to the closing one.
  JsonValue root() const { return root_; }
  // In the order written, duplicates included.
  const std::vector<JsonMember>& members() const { return members_; }
  // The last member of that name, or a missing value.
  JsonValue operator[](std::string_view key) const;
  // Whether arrays and objects nest more than `levels` deep. The root is the first level.
  bool is_deeper_than(size_t levels) const;

 private:
  JsonValue root_;
  uint64_t value_depth_bound_ = 0;
  std::vector<JsonMember> members_;
};

}  // namespace warmroute
