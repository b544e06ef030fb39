#include "protocol/splice.h"

#include <algorithm>

#include "lib/base/text.h"

namespace warmroute {
namespace {

const char* start_of(JsonValue value) { return value.raw().data(); }
const char* end_of(JsonValue value) { return value.raw().data() + value.raw().size(); }

// Cuts a text into pieces, from front to back.
class Cutter {
 public:
  explicit Cutter(std::string_view text) : rest_(text) {}

  void replace(const char* from, const char* to, std::string_view replacement = {}) {
    add({rest_.data(), from});
    add(replacement);
    rest_.remove_prefix(to - rest_.data());
  }

  std::vector<std::string_view> finish() {
    add(rest_);
    return std::move(pieces_);
  }

 private:
  void add(std::string_view piece) {
    if (!piece.empty()) pieces_.push_back(piece);
  }

  std::string_view rest_;
  std::vector<std::string_view> pieces_;
};

}  // namespace

Splice::Edit& Splice::edit_for(std::string_view key) {
  const auto edit = std::ranges::find(edits_, key, &Edit::key);
  return edit != edits_.end() ? *edit : edits_.emplace_back(Edit{std::string(key)});
}

void Splice::set(std::string_view key, std::string_view raw_json) {
  Edit& edit = edit_for(key);
  edit.member = "," + json_string(key) + ":";
  edit.value_offset = edit.member.size();
  edit.member += raw_json;
}

void Splice::erase(std::string_view key) { edit_for(key).member.clear(); }

void Splice::set_model(std::string_view name) {
  if (request_.json() != nullptr) {
    set("model", json_string(name));
  } else {
    plain_model_ = name;
  }
}

std::vector<std::string_view> Splice::pieces() const {
  return request_.json() != nullptr ? json_pieces() : form_pieces();
}

std::string Splice::text() const {
  std::string text;
  for (std::string_view piece : pieces()) text += piece;
  return text;
}

std::vector<std::string_view> Splice::json_pieces() const {
  const JsonView& json = *request_.json();
  const std::vector<JsonMember>& members = json.members();
  Cutter cutter(request_.body());
  bool kept_any = false;
  for (size_t i = 0; i < members.size(); ++i) {
    const auto& [key, value] = members[i];
    const auto edit = std::ranges::find_if(edits_, [&](auto& e) { return key.equals(e.key); });
    if (edit == edits_.end()) {
      kept_any = true;
    } else if (!edit->member.empty()) {
      kept_any = true;
      cutter.replace(start_of(value), end_of(value),
                     std::string_view(edit->member).substr(edit->value_offset));
    } else if (kept_any) {  // with the comma before it
      cutter.replace(end_of(members[i - 1].value), end_of(value));
    } else {  // with the comma after it
      cutter.replace(start_of(key),
                     i + 1 < members.size() ? start_of(members[i + 1].key) : end_of(value));
    }
  }

  const char* closing_brace = end_of(json.root()) - 1;
  for (const Edit& edit : edits_) {
    if (edit.member.empty() || json[edit.key]) continue;
    cutter.replace(closing_brace, closing_brace,
                   std::string_view(edit.member).substr(kept_any ? 0 : 1));
    kept_any = true;
  }
  return cutter.finish();
}

std::vector<std::string_view> Splice::form_pieces() const {
  Cutter cutter(request_.body());
  for (const FormPart& part : request_.form()) {
    if (!plain_model_ || part.name != "model") continue;
    cutter.replace(part.content.data(), part.content.data() + part.content.size(), *plain_model_);
  }
  return cutter.finish();
}

}  // namespace warmroute
