#include "proxy/leg_body.h"

#include "lib/base/text.h"

namespace warmroute {

void limit_to_prefill(Splice& body, const Request& request, Handoff handoff) {
  if (request.route().api == Api::generate) {
    body.set("sampling_params", R"({"max_tokens":1})");
  } else {
    body.set(request.route().api == Api::responses ? "max_output_tokens" : "max_tokens", "1");
  }
  body.set("stream", "false");
  body.erase("stream_options");
  body.erase("min_tokens");
  if (request.route().api == Api::responses) {
    // Otherwise the engine would answer before it has computed, and keep a response for nobody.
    body.set("store", "false");
    body.erase("background");
  }
  if (handoff == Handoff::shared_cache) {
    body.erase("max_completion_tokens");
    return;
  }
  if (request.field("max_completion_tokens")) body.set("max_completion_tokens", "1");
  body.set("kv_transfer_params",
           R"({"do_remote_decode":true,"do_remote_prefill":false,"remote_engine_id":null,)"
           R"("remote_block_ids":null,"remote_host":null,"remote_port":null})");
}

std::optional<std::string> transfer_params(std::string_view prefill_reply,
                                           std::string_view prefill_host) {
  auto reply = JsonView::parse(prefill_reply);
  JsonValue given = reply ? (*reply)["kv_transfer_params"] : JsonValue();
  if (!given.is_object() || given.members().empty()) return std::nullopt;
  std::string params = "{";
  for (const JsonMember& member : given.members()) {
    if (member.key.equals("remote_host")) continue;
    params.append(member.key.raw()).append(":").append(member.value.raw()).append(",");
  }
  return params + R"("remote_host":)" + json_string(prefill_host) + "}";
}

}  // namespace warmroute
