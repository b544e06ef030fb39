#include "tokenizer/prompt.h"

#include <algorithm>
#include <array>
#include <limits>

#include "lib/json/json_builder.h"

namespace warmroute {
namespace {

constexpr std::array<std::string_view, 6> kTextPartTypes = {
    "text", "input_text", "output_text", "refusal", "thinking", "tool_reference"};

constexpr size_t kMaxIds = 4 << 20;
constexpr size_t kMaxMessages = 100'000;
constexpr size_t kMaxChatValues = 250'000;

// A value of two bytes may take a kilobyte once it is normalized. Marks inside strings count too,
// since a tool call's arguments are JSON in a string, and in plain text each is about a token.
bool has_too_many_values(std::string_view json) {
  if (json.size() <= kMaxChatValues) return false;
  constexpr size_t kBlockBytes = 128;  // so that a byte holds the count, and the loop vectorizes
  size_t marks = 0;
  for (; json.size() >= kBlockBytes; json.remove_prefix(kBlockBytes)) {
    uint8_t in_block = 0;
    for (size_t i = 0; i < kBlockBytes; ++i) {
      in_block +=
          static_cast<uint8_t>(json[i] == ',') + static_cast<uint8_t>((json[i] | 0x20) == '{');
    }
    marks += in_block;
  }
  return marks > kMaxChatValues;
}

bool is_media(JsonValue part) {
  if (!part.is_object()) return false;
  JsonValue type = part["type"];
  return std::ranges::none_of(kTextPartTypes, [&](auto name) { return type.equals(name); });
}

bool is_pooling(Api api) {
  return api == Api::embeddings || api == Api::pooling || api == Api::classify;
}

void read_text_or_ids(JsonValue value, Prompt& prompt) {
  JsonValue first = value.is_array() ? *value.elements().begin() : JsonValue();
  if (first.is_string() || first.is_array()) value = first;
  if (value.is_string()) prompt.text = value;
  if (value.is_array()) prompt.ids = read_token_ids(value).value_or(Tokens());
}

void read_chat(const JsonView& body, Prompt& prompt) {
  for (JsonValue message : body["messages"].elements()) {
    if (prompt.messages.size() == kMaxMessages) return prompt.messages.clear();
    prompt.messages.push_back(message.raw());
  }
  if (body["tools"].is_array()) prompt.tools = body["tools"];
  if (body["chat_template"].is_string()) prompt.own_template = body["chat_template"];
  prompt.documents = body["documents"];
  prompt.reasoning_effort = body["reasoning_effort"];
  prompt.continue_final_message = body["continue_final_message"].boolean().value_or(false);
}

}  // namespace

std::optional<Tokens> read_token_ids(JsonValue array) {
  if (!array.is_array()) return std::nullopt;
  Tokens ids;
  for (JsonValue element : array.elements()) {
    int64_t id = element.integer().value_or(-1);
    if (ids.size() == kMaxIds || id < 0 || id > std::numeric_limits<uint32_t>::max())
      return std::nullopt;
    ids.push_back(static_cast<uint32_t>(id));
  }
  return ids;
}

bool Prompt::may_be_in(Api api) {
  return api == Api::chat || api == Api::completions || api == Api::responses ||
         api == Api::messages || is_pooling(api) || api == Api::generate;
}

std::optional<Prompt> Prompt::read(Api api, const JsonView& body, bool folds_system) {
  bool is_chat_api = api == Api::chat || api == Api::responses || api == Api::messages ||
                     (is_pooling(api) && body["messages"].is_array());
  // These are rebuilt here. The messages of other APIs are counted as the tokenizer parses them.
  if ((api == Api::responses || api == Api::messages) && has_too_many_values(body.root().raw()))
    return std::nullopt;

  Prompt prompt;
  if (api == Api::responses) {
    read_responses_chat(body, prompt);
  } else if (api == Api::messages) {
    read_messages_chat(body, folds_system, prompt);
  } else if (is_chat_api) {
    read_chat(body, prompt);
    prompt.add_generation_prompt =
        body["add_generation_prompt"].boolean().value_or(api == Api::chat);
  } else if (api == Api::generate) {
    prompt.ids = read_token_ids(body["token_ids"]).value_or(Tokens());
  } else if (may_be_in(api) && body["prompt_embeds"].is_missing_or_null()) {
    read_text_or_ids(body[is_pooling(api) ? "input" : "prompt"], prompt);
  }
  if (!prompt.is_chat() && !prompt.text && prompt.ids.empty()) return std::nullopt;

  if (prompt.is_chat()) prompt.template_arguments = body["chat_template_kwargs"];
  prompt.add_special_tokens = body["add_special_tokens"].boolean().value_or(!prompt.is_chat());
  prompt.max_tokens = std::max<int64_t>(0, body["truncate_prompt_tokens"].integer().value_or(0));
  JsonValue side = body["truncation_side"];
  prompt.keeps_last_tokens = side.is_string() ? side.equals("left") : !is_pooling(api);
  return prompt;
}

size_t Prompt::size_in_bytes() const {
  size_t size = text.raw().size() + tools.raw().size() + documents.raw().size() +
                template_arguments.raw().size() + own_template.raw().size() +
                reasoning_effort.raw().size();
  for (std::string_view message : messages) size += message.size();
  return size;
}

bool Prompt::cut_at_media() {
  for (size_t index = 0; index < messages.size(); ++index) {
    JsonValue message(messages[index]);
    std::vector<std::string_view> before;
    for (JsonValue part : message["content"].elements()) {
      if (!is_media(part)) {
        before.push_back(part.raw());
        continue;
      }
      messages.resize(index);
      messages.push_back(keep(JsonObjectBuilder()
                                  .add("role", message["role"])
                                  .add("content", before.empty() ? "\"\"" : json_array(before))
                                  .add("tool_call_id", message["tool_call_id"])
                                  .take()));
      is_partial = continue_final_message = true;
      add_generation_prompt = false;
      return true;
    }
  }
  return false;
}

bool Prompt::truncate(Tokens& tokens) const {
  if (max_tokens == 0 || tokens.size() <= max_tokens) return false;
  if (keeps_last_tokens)
    std::copy(tokens.end() - std::ptrdiff_t(max_tokens), tokens.end(), tokens.begin());
  tokens.resize(max_tokens);
  return true;
}

std::string Prompt::variables() const {
  // Every reader of this object lets the last duplicate win.
  JsonObjectBuilder out;
  if (reasoning_effort.is_string() && !template_arguments["enable_thinking"]) {
    out.set("enable_thinking", !reasoning_effort.equals("none"));
  }
  for (const JsonMember& member : template_arguments.members()) {
    if (!member.value.equals("auto") && !member.value.is_null()) out.set(member.key, member.value);
  }
  return out.set("add_generation_prompt", add_generation_prompt)
      .set("continue_final_message", continue_final_message)
      .add("documents", documents)
      .add("reasoning_effort", reasoning_effort)
      .take();
}

}  // namespace warmroute
