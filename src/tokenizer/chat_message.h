#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/json/json_builder.h"

namespace warmroute {

// A message of /v1/chat/completions, built from another API's pieces. All but the role are JSON,
// and are left out if empty.
struct ChatMessage {
  std::string_view role;
  std::string content;
  std::string reasoning;
  std::vector<std::string> tool_calls;
  JsonValue tool_call_id;

  void add_tool_call(JsonValue id, JsonValue name, std::string_view arguments) {
    JsonObjectBuilder call;
    call.add("id", id).set("type", "function");
    call.set("function", JsonObjectBuilder().add("name", name).add("arguments", arguments));
    tool_calls.push_back(call.take());
  }

  std::string json() const {
    return JsonObjectBuilder()
        .set("role", role)
        .add("content", content)
        .add("reasoning", reasoning)
        .add("tool_calls", json_array(tool_calls))
        .add("tool_call_id", tool_call_id)
        .take();
  }
};

// A tool of /v1/chat/completions, from one whose function's fields are at its top level.
inline std::string chat_tool(JsonValue tool, std::string_view schema_key) {
  JsonObjectBuilder function;
  for (std::string_view key : {"name", "description", "strict", "defer_loading"}) {
    function.add(key, tool[key]);
  }
  function.add("parameters", tool[schema_key]);
  return JsonObjectBuilder().set("type", "function").set("function", function).take();
}

}  // namespace warmroute
