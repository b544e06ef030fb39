#include "proxy/aim.h"

#include "lib/base/uuid.h"
#include "protocol/conversation.h"
#include "proxy/response_id.h"

namespace warmroute {
namespace {

uint32_t conversation_of(const Call& call, const Request& request, const std::string& session_key) {
  if (!session_key.empty()) {
    if (const auto header = call.head.find(session_key)) return stable_hash(*header);
    if (const auto member = request.session_id(session_key)) return stable_hash(*member);
  }
  if (const auto inherited =
          conversation_of_response(request.field("previous_response_id").escaped())) {
    return *inherited;
  }
  const std::optional<uint64_t> opening = opening_of_conversation(request);
  return opening ? *opening : random_bits();
}

}  // namespace

void aim(Call& call, const Request& request) {
  const RoutingTable& table = *call.loop.routing();
  const Route* route = table.route_of(request.model());
  call.model = route != nullptr && !route->plan ? route->target : request.model();
  if (route == nullptr || !route->plan) return;
  call.route = route->plan;
  call.conversation = conversation_of(call, request, table.settings.session_key);
  aim_at(call, call.route->choose(call.conversation));
}

void aim_at(Call& call, const RouteTarget& target) {
  call.target = &target;
  if (call.route->keeps_client_model) return;
  call.model = target.model;
  if (call.reply_headers == nullptr) return;
  constexpr std::string_view kHeader = "X-Warmroute-Target";
  call.reply_headers->remove(kHeader).add(kHeader, target.name);
}

}  // namespace warmroute
