#include "simulation/replay/workloads.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <utility>

namespace warmroute::replay {
namespace {

constexpr double kDurationSeconds = 300;
constexpr double kRampSeconds = 20;

// Sessions arrive at random. Each opens with one of a few shared prefixes, and each turn's prompt
// is the turn before, its answer, and something new. Lengths are medians of log-normal draws.
struct Workload {
  std::string_view name;
  double sessions_per_engine_s = 0;
  uint32_t prefixes = 1;
  uint32_t prefix_tokens = 0;
  double opening_tokens = 0;
  double output_tokens = 0;
  double spread = 0.7;  // the standard deviation of a length's logarithm
  double mean_turns = 1;
  double turn_tokens = 0;
  double pause_s = 0;  // the mean, after the time to read an answer at 40 tokens a second
  // If set, this many clients for each engine hold one session after another, and each waits for
  // an answer before it pauses.
  uint32_t clients_per_engine = 0;
  uint32_t adapters = 0;  // the popularity of the nth is in proportion to 1 / n
};

constexpr std::array kWorkloads = {
    Workload{"chat", 0.9, 8, 1024, 2500, 250, 0.9, 4, 300, 15},
    Workload{"agents", 0.05, 3, 8192, 36000, 150, 0.3, 15, 700, 2},
    Workload{"hot-prefix", 2.5, 1, 16384, 500, 200},
    Workload{"no-reuse", 2.4, 1, 0, 6000, 200},
    Workload{"long-answers", 3.5, 1, 0, 150, 1200},
    Workload{"busy-agents", 0, 3, 4096, 20000, 150, 0.5, 16, 700, 2, 20},
    Workload{.name = "adapters",
             .sessions_per_engine_s = 2,
             .opening_tokens = 800,
             .output_tokens = 150,
             .adapters = 50},
};

// The standard library's distributions differ between its implementations; its engines do not.
class Random {
 public:
  explicit Random(uint64_t seed) : bits_(seed) {}

  double uniform() { return (static_cast<double>(bits_() >> 11) + 0.5) * 0x1p-53; }
  double exponential(double mean) { return -mean * std::log(uniform()); }
  uint32_t length(double median, double spread) {
    const double radius = std::sqrt(exponential(2));
    const double normal = radius * std::cos(2 * std::numbers::pi * uniform());
    return 1 + static_cast<uint32_t>(median * std::exp(spread * std::clamp(normal, -3.0, 3.0)));
  }

 private:
  std::mt19937_64 bits_;
};

uint64_t draw_adapter(uint32_t adapters, Random& random) {
  if (adapters == 0) return 0;
  double total = 0;
  for (uint32_t rank = 1; rank <= adapters; ++rank) total += 1.0 / rank;
  uint64_t rank = 1;
  for (double left = total * random.uniform(); rank < adapters; ++rank) {
    left -= 1.0 / static_cast<double>(rank);
    if (left < 0) break;
  }
  return rank;
}

// Gives the time at which its client is ready for another session, if answers keep a reading pace.
double add_session(const Workload& workload, double arrival_s, Random& random, Trace& trace,
                   uint64_t follows = 0) {
  const uint64_t adapter = draw_adapter(workload.adapters, random);
  const auto prefix = static_cast<uint64_t>(random.uniform() * workload.prefixes);
  const uint64_t session = workload.prefixes + trace.requests.size();
  uint32_t tokens =
      workload.prefix_tokens + random.length(workload.opening_tokens, workload.spread);
  do {
    TraceRequest request{arrival_s, tokens, random.length(workload.output_tokens, workload.spread)};
    for (uint32_t end = trace.block_tokens; end <= tokens; end += trace.block_tokens) {
      request.block_ids.push_back((end <= workload.prefix_tokens ? prefix : session) << 32 | end);
    }
    tokens += request.output_tokens + random.length(workload.turn_tokens, workload.spread);
    request.pause_s = random.exponential(workload.pause_s);
    arrival_s += request.output_tokens / 40.0 + request.pause_s;
    request.adapter = adapter;
    if (workload.clients_per_engine > 0) {
      request.turn_id = trace.requests.size() + 1;
      request.follows = std::exchange(follows, request.turn_id);
    }
    trace.requests.push_back(std::move(request));
  } while (arrival_s < kDurationSeconds && random.uniform() > 1 / workload.mean_turns);
  return arrival_s;
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  names.reserve(kWorkloads.size());
  for (const Workload& workload : kWorkloads) names.emplace_back(workload.name);
  return names;
}

Trace generate_workload(std::string_view name, size_t engines, uint64_t seed) {
  const Workload& workload = *std::ranges::find(kWorkloads, name, &Workload::name);
  const double mean_gap_s = 1 / (workload.sessions_per_engine_s * static_cast<double>(engines));
  Random random(seed);
  Trace trace;
  double arrival_s = 0;
  for (size_t client = 0; client < workload.clients_per_engine * engines; ++client) {
    uint64_t last_turn = 0;
    for (double at_s = kRampSeconds * random.uniform(); at_s < kDurationSeconds;
         last_turn = trace.requests.size()) {
      at_s = add_session(workload, at_s, random, trace, last_turn);
    }
  }
  while (workload.clients_per_engine == 0 && arrival_s < kDurationSeconds) {
    add_session(workload, arrival_s, random, trace);
    arrival_s += random.exponential(mean_gap_s);
  }
  sort_by_arrival(trace);
  return trace;
}

}  // namespace warmroute::replay
