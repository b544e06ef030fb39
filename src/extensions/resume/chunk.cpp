#include "extensions/resume/chunk.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/base/text.h"

namespace warmroute::resume {
namespace {

constexpr std::pair<std::string_view, std::string Identity::*> kIdentityMembers[] = {
    {"id", &Identity::id},
    {"object", &Identity::object},
    {"created", &Identity::created},
    {"model", &Identity::model},
};

void read_delta(JsonValue delta, Chunk& chunk) {
  chunk.has_empty_delta = delta.members().empty();
  for (const auto& [key, value] : delta.members()) {
    if (key.equals("content")) {
      if (value.is_string()) value.append_string_to(chunk.text);
    } else if (key.equals("role")) {
      chunk.has_role |= value.is_string();
    } else if (key.equals("reasoning") || key.equals("reasoning_content")) {
      chunk.has_reasoning |= !value.escaped().empty();
    } else if (key.equals("tool_calls")) {
      chunk.has_tool_call |= !value.elements().empty();
    }
  }
}

void read_choice(JsonValue choice, Chunk& chunk) {
  chunk.has_choice = true;
  for (const auto& [key, value] : choice.members()) {
    if (value.is_null()) continue;
    if (key.equals("delta")) read_delta(value, chunk);
    if (key.equals("text") && value.is_string()) value.append_string_to(chunk.text);
    if (key.equals("logprobs")) chunk.has_logprobs = true;
    if (key.equals("finish_reason")) chunk.finish_reason = value;
    if (key.equals("token_ids")) chunk.token_ids = value;
    if (key.equals("prompt_token_ids")) chunk.prompt_token_ids = value;
  }
}

// Appends to an object or array that has been opened.
std::string& next_item(std::string& out) {
  if (out.back() != '{' && out.back() != '[') out += ',';
  return out;
}
std::string& add_key(std::string& out, JsonValue key) {
  return next_item(out).append(key.raw()) += ':';
}

size_t count_of(JsonValue value) {
  return std::clamp<int64_t>(value.integer().value_or(0), 0, UINT32_MAX);
}

// Leaves the object open.
void open_usage(TokenCounts counts, std::string& out) {
  out += fmt::format(R"({{"prompt_tokens":{},"total_tokens":{},"completion_tokens":{})",
                     counts.prompt, counts.prompt + counts.output, counts.output);
}

class ChunkWriter {
 public:
  ChunkWriter(const ChunkEdit& edit, std::string& out) : edit_(edit), out_(out) {}

  void write(const JsonView& json) {
    out_ += '{';
    for (const auto& [key, value] : json.members()) {
      if (is_hidden(key)) continue;
      add_key(out_, key);
      if (key.equals("choices") && value.is_array()) {
        out_ += '[';
        for (JsonValue choice : value.elements()) write_choice(choice);
        out_ += ']';
      } else if (edit_.earlier && key.equals("usage") && value.is_object()) {
        write_usage(value);
      } else {
        out_ += kept_value(key).value_or(value.raw());
      }
    }
    out_ += '}';
  }

 private:
  bool is_hidden(JsonValue key) const {
    if (key.equals("token_ids")) return edit_.hides_token_ids;
    if (key.equals("prompt_token_ids")) return edit_.hides_token_ids || edit_.earlier;
    return false;
  }

  std::optional<std::string_view> kept_value(JsonValue key) const {
    for (const auto& [name, member] : kIdentityMembers) {
      if (key.equals(name) && !(edit_.identity.*member).empty()) return edit_.identity.*member;
    }
    return std::nullopt;
  }

  void write_choice(JsonValue choice) {
    next_item(out_) += '{';
    for (const auto& [key, value] : choice.members()) {
      if (is_hidden(key) || (edit_.earlier && write_continued(key, value))) continue;
      add_key(out_, key) += value.raw();
    }
    if (edit_.stop) {
      next_item(out_) += R"("finish_reason":"stop","stop_reason":)" + json_string(*edit_.stop);
    }
    out_ += '}';
  }

  // False if the member of a choice stays as it is.
  bool write_continued(JsonValue key, JsonValue value) {
    if (key.equals("text") || key.equals("delta")) {
      write_text(value);
    } else if (key.equals("logprobs") && value["text_offset"].is_array()) {
      write_logprobs(value);
    } else {
      return edit_.stop && (key.equals("finish_reason") || key.equals("stop_reason"));
    }
    return true;
  }

  void write_text(JsonValue delta) {
    next_item(out_) += edit_.is_chat ? R"("delta":{"content":)" : R"("text":)";
    append_json_string(out_, edit_.text);
    if (!edit_.is_chat) return;
    for (const auto& [key, value] : delta.members()) {
      if (!key.equals("content") && !key.equals("role")) add_key(out_, key) += value.raw();
    }
    out_ += '}';
  }

  void write_logprobs(JsonValue logprobs) {
    next_item(out_) += R"("logprobs":{"text_offset":[)";
    for (JsonValue offset : logprobs["text_offset"].elements()) {
      next_item(out_) += std::to_string(edit_.earlier_characters + count_of(offset));
    }
    out_ += ']';
    for (const auto& [key, value] : logprobs.members()) {
      if (!key.equals("text_offset")) add_key(out_, key) += value.raw();
    }
    out_ += '}';
  }

  void write_usage(JsonValue usage) {
    const TokenCounts earlier = *edit_.earlier;
    open_usage({earlier.prompt, earlier.output + count_of(usage["completion_tokens"])}, out_);
    if (const JsonValue cached = usage["prompt_tokens_details"]["cached_tokens"]) {
      out_ += fmt::format(R"(,"prompt_tokens_details":{{"cached_tokens":{}}})",
                          std::min(count_of(cached), earlier.prompt));
    }
    out_ += '}';
  }

  const ChunkEdit& edit_;
  std::string& out_;
};

}  // namespace

Chunk Chunk::read(const JsonView& json) {
  Chunk chunk;
  chunk.prompt_token_ids = json["prompt_token_ids"];
  for (JsonValue choice : json["choices"].elements()) read_choice(choice, chunk);
  return chunk;
}

Identity Identity::of(const JsonView& json) {
  Identity identity;
  for (const auto& [name, member] : kIdentityMembers) identity.*member = json[name].raw();
  return identity;
}

void write_chunk(const JsonView& json, const ChunkEdit& edit, std::string& out) {
  out += "data: ";
  ChunkWriter(edit, out).write(json);
  out += "\n\n";
}

void write_usage_chunk(const Identity& identity, TokenCounts counts, std::string& out) {
  out += "data: {";
  for (const auto& [name, member] : kIdentityMembers) {
    if (!(identity.*member).empty()) out += fmt::format(R"("{}":{},)", name, identity.*member);
  }
  out += R"("choices":[],"usage":)";
  open_usage(counts, out);
  out += "}}\n\n";
}

}  // namespace warmroute::resume
