#pragma once

#include <span>
#include <string_view>

namespace warmroute::automatic {

// Every number of `auto` that was chosen by experiment. The router always runs with these values.
// `warmroute replay --tune` changes them, and bench/placement/ablation.py shows what each is worth.
// Bounds on memory and on the work of one decision are not here.
struct Tuning {
  // The weights of the cost's terms. A second of waiting for memory has weight 1.
  double prefill_weight = 2.5;   // prefill also delays the requests that come later
  double stall_weight = 0.045;   // and stalls each running answer
  double eviction_weight = 1.5;  // for each recent fill of the engine's cache
  double own_decode_weight = 0.1;
  double others_decode_weight = 0.1;
  double backlog_weight = 0.6;    // of the wait for queued prefill
  double overdue_weight = 1;      // of the time by which an engine's first tokens are late
  double slot_wait_weight = 0.1;  // whoever takes a place in a full batch, another then waits

  // On lightly loaded engines errors in the learnt speeds would decide. Each of the first few
  // requests outweighs such an error.
  double spread_per_request = 0.06;
  double spread_requests = 5;
  double popular_users = 3;       // this many running requests divide a shared prefix's cost
  double offloaded_worth = 0.75;  // of a token in CPU memory or storage, against one on the GPU
  double most_suspected_slowdown = 20;
  double crowd_weight = 0.07;  // of the prefill that other replicas place at the same moment

  // When an engine has room.
  double lead_steps = 1.5;       // a held request is sent this long before prefill runs out
  double growth_reserved = 0.5;  // answers end at different times, so little of their growth counts
  double trusted_error = 0.3;
  double full_batch_starts = 3;  // late starts at one batch size that show it to be the limit

  // The price of missing the latency goal, as a multiple of the first-token goal.
  double least_price = 0.2;
  double most_price = 4;
  double price_step = 0.1;
  double tolerated_misses = 0.065;   // the price rises while a larger share misses
  double price_halved_after_s = 15;  // of waiting
  double delay_weight = 1.3;         // a delay also leaves the engine with no prefill to do
  double shortest_delay_paces = 1.6;
  double delay_growth = 5.5;  // from one delay that is weighed to the next
  double late_from = 0.8;     // a first token counts as late from this share of the goal
  double late_span = 0.25;    // and fully so this much later

  // The queue.
  double work_handicap = 20;    // seconds for each second of work
  double missed_handicap = 12;  // first-token goals, for a request that can no longer meet it
  double reserve_after_s = 30;  // from then on, room is kept for it

  // Conversations.
  double keep_ratio = 2;  // the prefill that keeping one must save, over the memory time it takes
  double least_kept_share = 0.005;  // of an engine's memory; a smaller one is cheap to compute anew
  double rest_gaps = 3;             // its memory is counted for this many usual gaps between turns
  double admit_memory = 0.82;       // it is admitted while less than this share is counted
  double stay_share = 0.8;          // of its last prompt; with less cached it counts as new
  double longest_pause_s = 50;
  double rotation_share = 0.08;  // of the engines' time, for those that come in without room

  // Split requests.
  double prefill_busy_share = 0.85;  // the price of prefill engines' time rises while more are busy
  double split_price_step = 0.05;
  double held_split_weight = 0.3;  // of the time that a request has waited for a prefill engine
  double least_split_price = 0.1;
  // Where there are roles, fewer engines run all the answers, and these two replace their
  // namesakes.
  double role_stall_weight = 0.15;
  double role_others_decode_weight = 0.4;
  double warm_turn_paces = 1.5;  // a next turn with less prefill than this is not split

  // LoRA adapters.
  double swap_s = 1;
  double victim_weight = 1;  // for the adapter that a swap unloads, by its share of requests

  // Probes of idle engines, after this many requests for each engine of the pool.
  double probe_rounds = 8;
  double alike_speeds = 1.2;       // within this factor, idle engines take turns
  double idle_holder_share = 0.5;  // of a prompt; an idle engine that holds more keeps it

  // Learning.
  double mean_weight = 0.01;
  double answer_memory = 300;
  double continued_share = 0.4;  // of a prompt, that must be an earlier one for it to continue that
  double model_spread = 1.5;     // see FactorFit
  double rate_spread = 0.6;
  double model_drift = 0.003;
  double engine_spread = 0.2;
  double engine_drift = 0.03;
  double least_noise = 0.1;
  double error_memory = 30;
  double late_factor = 4;  // a time is late if it exceeds its prediction by both of these
  double late_s = 0.1;
  double late_in_slowdown = 3;
  double least_slowdown = 2;
};

inline constexpr Tuning kTuning;

struct TuningEntry {
  std::string_view name;
  double Tuning::* value;
};

std::span<const TuningEntry> tuning_table();

}  // namespace warmroute::automatic
