#include "extensions/semantic_cache/stream_assembler.h"

#include "extensions/semantic_cache/answer.h"
#include "lib/json/json_builder.h"

namespace warmroute::semantic {
namespace {

constexpr size_t kBytesPerNode = 256;

std::string in_quotes(const std::string& escaped) { return '"' + escaped + '"'; }

JsonObjectBuilder with_texts(JsonObjectBuilder object,
                             const std::map<std::string, std::string>& texts) {
  for (const auto& [key, text] : texts)
    object.set(JsonValue(in_quotes(key)), JsonValue(in_quotes(text)));
  return object;
}

}  // namespace

void StreamAssembler::feed(std::string_view piece) {
  while (!given_up_ && !piece.empty()) {
    const auto event = events_.next(piece);
    const bool understood = !event || event->data.empty() || read_event(event->data);
    if (!understood || bytes_ + events_.pending_bytes() > kMaxAnswerBytes) {
      *this = {};
      given_up_ = true;
    }
  }
}

template <class Map>
Map::mapped_type& StreamAssembler::place_in(Map& map, const Map::key_type& key) {
  const auto [place, is_new] = map.try_emplace(key);
  if (is_new) bytes_ += kBytesPerNode;
  return place->second;
}

bool StreamAssembler::read_event(std::string_view data) {
  if (done_) return false;
  done_ = data == "[DONE]";
  if (done_) return true;
  const auto chunk = JsonView::parse(data);
  if (!chunk || !(*chunk)["choices"].is_array() || !(*chunk)["error"].is_missing_or_null())
    return false;
  if (JsonValue usage = (*chunk)["usage"]; usage.is_object()) usage_ = usage.raw();
  for (JsonValue choice : (*chunk)["choices"].elements()) {
    if (!read_choice(choice)) return false;
  }
  return true;
}

bool StreamAssembler::read_choice(JsonValue chunk) {
  Choice& choice = place_in(choices_, chunk["index"].integer().value_or(0));
  if (JsonValue finish = chunk["finish_reason"]; finish.is_string()) {
    choice.finish_reason = finish.escaped();
    bytes_ += choice.finish_reason.size();
  }
  for (const JsonMember& member : chunk["delta"].members()) {
    if (member.key.equals("tool_calls")) {
      for (JsonValue part : member.value.elements()) {
        if (!read_tool_call(choice, part)) return false;
      }
    } else if (!member.key.equals("role") && !append(choice.texts, member)) {
      return false;
    }
  }
  return true;
}

bool StreamAssembler::read_tool_call(Choice& choice, JsonValue part) {
  const std::optional<int64_t> index = part["index"].integer();
  if (!index) return false;
  ToolCall& call = place_in(choice.tool_calls, *index);
  for (const auto& [key, value] : part.members()) {
    if (key.equals("function")) {
      for (const JsonMember& member : value.members()) {
        if (!append(call.function, member)) return false;
      }
    } else if (key.equals("id")) {
      if (call.id.empty()) call.id = value.escaped();
      bytes_ += value.raw().size();
    } else if (!key.equals("index") && !key.equals("type") && !value.is_null()) {
      return false;
    }
  }
  return true;
}

bool StreamAssembler::append(Texts& texts, const JsonMember& member) {
  if (!member.value.is_string()) return member.value.is_null() || member.value.raw() == "[]";
  std::string& text = place_in(texts, std::string(member.key.escaped()));
  bytes_ += member.value.escaped().size() + (text.empty() ? member.key.raw().size() : 0);
  text += member.value.escaped();
  return true;
}

std::string StreamAssembler::Choice::json(int64_t index) const {
  JsonObjectBuilder message = with_texts(JsonObjectBuilder().set("role", "assistant"), texts);
  if (!texts.contains("content")) message.set("content", nullptr);
  JsonArrayBuilder calls;
  for (const auto& [number, call] : tool_calls) {
    JsonObjectBuilder item;
    item.add("id", in_quotes(call.id)).set("type", "function");
    calls.push(item.set("function", with_texts({}, call.function)));
  }
  if (!calls.empty()) message.set("tool_calls", calls);
  JsonObjectBuilder choice;
  choice.set("index", index).set("message", message);
  return choice.add("finish_reason", in_quotes(finish_reason)).take();
}

std::optional<std::string> StreamAssembler::completion() const {
  if (!done_) return std::nullopt;
  JsonArrayBuilder choices;
  for (const auto& [index, choice] : choices_) choices.push(JsonValue(choice.json(index)));
  return JsonObjectBuilder().set("choices", choices).set("usage", JsonValue(usage_)).take();
}

}  // namespace warmroute::semantic
