#pragma once

#include "simulation/server/call.h"

// Every route's handler, by the file that holds it. One that is a Task sends its own reply, unless
// it gives an error.
namespace warmroute::sim {

// completion_routes.cpp
Task<Handled<>> chat(Call& call);
Task<Handled<>> complete(Call& call);

// message_routes.cpp
Task<Handled<>> create_message(Call& call);
Answer count_message_tokens(Call& call);

// response_routes.cpp
Task<Handled<>> create_response(Call& call);
Answer get_response(Call& call);
Answer cancel_response(Call& call);

// token_routes.cpp
Handled<Tokens> chat_tokens(const Call& call);
Handled<Tokens> message_tokens(const Call& call);
Handled<Tokens> response_tokens(const Call& call);
Handled<std::vector<Tokens>> plain_tokens(const Call& call, std::string_view key);
Answer tokenize(Call& call);
Answer detokenize(Call& call);
Answer render_chat(Call& call);
Answer render_completion(Call& call);
Answer render_message(Call& call);
Answer render_response(Call& call);

// pooling_routes.cpp
Task<Handled<>> embed(Call& call);
Task<Handled<>> pool(Call& call);
Task<Handled<>> classify(Call& call);
Task<Handled<>> score(Call& call);
Task<Handled<>> rerank(Call& call);

// media_routes.cpp
Answer transcribe(Call& call);
Answer speak(Call& call);
Answer list_voices(Call& call);
Answer draw(Call& call);

// admin_routes.cpp
Answer health(Call& call);
Answer show_version(Call& call);
Answer show_load(Call& call);
Answer list_models(Call& call);
Answer load_adapter(Call& call);
Answer unload_adapter(Call& call);
Answer go_to_sleep(Call& call);
Answer wake_up(Call& call);
Answer is_sleeping(Call& call);
Answer reset_prefix_cache(Call& call);
Answer list_event_sources(Call& call);

// fault_routes.cpp
Task<Handled<>> add_fault(Call& call);
Answer clear_faults(Call& call);
Answer list_requests(Call& call);

// metrics_route.cpp
Answer show_metrics(Call& call);

}  // namespace warmroute::sim
