#include "placement/auto/peers.h"

#include <algorithm>

namespace warmroute::automatic {
namespace {

constexpr size_t kMaxPeerRequests = 128;
constexpr double kNoWaitSeconds = 1e-6;  // covers rounding

// Its tokens are not reported, so its progress is predicted like that of a silent reply.
void begin_peer_request(EngineEstimate& engine, const FlightEvent& event, const Rates& rates,
                        TimePoint at) {
  const Prefill prefill{event.prefill_tokens, event.prefill_pairs};
  const auto progress =
      engine.begin_answer(prefill, event.answer_kind % AnswerForecast::kKinds, false, rates, at);
  engine.peers.requests.push_back({event.flight, prefill, engine.backlog.sent(), progress});
}

void advance_peer_request(EngineEstimate& engine, const FlightEvent& event, const Rates& rates,
                          TimePoint at) {
  std::vector<PeerShare::Request>& requests = engine.peers.requests;
  const auto request = std::ranges::find(requests, event.flight, &PeerShare::Request::flight);
  if (request == requests.end()) return;
  if (event.step == FlightEvent::Step::first_output) {
    engine.backlog.reach(request->mark, rates, at);
    request->progress->has_output = true;
    request->progress->first_token_at = request->progress->known_at = at;
    return;
  }
  if (event.step == FlightEvent::Step::withdrawn) {
    engine.backlog.withdraw(request->prefill, request->mark, rates, at);
  } else {
    engine.backlog.pass(request->mark, rates, at);
  }
  engine.answers.erase(request->progress);
  requests.erase(request);
}

void set_peer_level(EngineEstimate& engine, const LoadLevel& level, TimePoint now) {
  LoadLevel& known = engine.peers.level;
  engine.context_token_seconds(now);
  engine.requests += static_cast<uint32_t>(level.requests) - static_cast<uint32_t>(known.requests);
  engine.context_tokens += level.context_tokens - known.context_tokens;
  engine.remaining_tokens += level.remaining_tokens - known.remaining_tokens;
  known = level;
}

// The level also reveals requests whose end was never reported, such as a dead replica's.
void drop_surplus_peer_requests(EngineEstimate& engine) {
  std::vector<PeerShare::Request>& requests = engine.peers.requests;
  const size_t most = std::min(static_cast<size_t>(engine.peers.level.requests), kMaxPeerRequests);
  if (requests.size() <= most) return;
  const auto kept = requests.end() - static_cast<ptrdiff_t>(most);
  for (auto old = requests.begin(); old != kept; ++old) engine.answers.erase(old->progress);
  requests.erase(requests.begin(), kept);
}

}  // namespace

void read_peer_update(EngineEstimate& engine, const Timing& timing, TimePoint now) {
  const Rates rates = timing.rates(engine.slowness);
  const LoadBoard::PeerUpdate update = engine.board->read_peers(engine.peers.cursor);
  engine.peers.slots = update.slots;
  set_peer_level(engine, update.level, now);
  for (const auto& [event, received_at] : update.events) {
    const TimePoint at = std::min(received_at, now);
    if (event.step == FlightEvent::Step::sent) {
      begin_peer_request(engine, event, rates, at);
    } else {
      advance_peer_request(engine, event, rates, at);
    }
  }
  drop_surplus_peer_requests(engine);
  if (engine.requests == 0) engine.backlog.pass(engine.backlog.sent(), rates, now);
}

double wait_for_slot_s(const TimeSlots& slots, const Rates& rates, double waited_s,
                       const Tuning& tuning, TimePoint now) {
  const double saved_s = tuning.crowd_weight * rates.prefill_s({slots.crowd_tokens, 0});
  if (saved_s <= to_seconds(slots.round) / 2) return 0;
  // It waits only for the first slot after its arrival, so a late timer costs no second round.
  const double wait_s = to_seconds(slots.first_from(now - from_seconds(waited_s)) - now);
  return wait_s > kNoWaitSeconds ? wait_s : 0;
}

}  // namespace warmroute::automatic
