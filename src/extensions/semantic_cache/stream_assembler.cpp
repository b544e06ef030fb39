#include "extensions/semantic_cache/stream_assembler.h"

#include <fmt/format.h>

#include <vector>

#include "extensions/semantic_cache/answer.h"

namespace warmroute::semantic {
namespace {

constexpr size_t kBytesPerNode = 256;

// Each with a comma before it.
std::string members_of(const std::map<std::string, std::string>& texts) {
  std::string members;
  for (const auto& [key, text] : texts) members += fmt::format(R"(,"{}":"{}")", key, text);
  return members;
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
  std::string message = R"("role":"assistant")" + members_of(texts);
  if (!texts.contains("content")) message += R"(,"content":null)";
  std::vector<std::string> calls;
  calls.reserve(tool_calls.size());
  for (const auto& [number, call] : tool_calls) {
    calls.push_back(fmt::format(R"({{"id":"{}","type":"function","function":{{{}}}}})", call.id,
                                members_of(call.function).erase(0, 1)));
  }
  if (!calls.empty()) message += fmt::format(R"(,"tool_calls":[{}])", fmt::join(calls, ","));
  return fmt::format(R"({{"index":{},"message":{{{}}},"finish_reason":"{}"}})", index, message,
                     finish_reason);
}

std::optional<std::string> StreamAssembler::completion() const {
  if (!done_) return std::nullopt;
  std::vector<std::string> choices;
  choices.reserve(choices_.size());
  for (const auto& [index, choice] : choices_) choices.push_back(choice.json(index));
  return fmt::format(R"({{"choices":[{}],"usage":{}}})", fmt::join(choices, ","), usage_);
}

}  // namespace warmroute::semantic
