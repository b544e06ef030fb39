#include "placement/auto/tuning.h"

#include <iterator>

namespace warmroute::automatic {

std::span<const TuningEntry> tuning_table() {
  static constexpr TuningEntry kEntries[] = {
      {"prefill_weight", &Tuning::prefill_weight},
      {"stall_weight", &Tuning::stall_weight},
      {"eviction_weight", &Tuning::eviction_weight},
      {"own_decode_weight", &Tuning::own_decode_weight},
      {"others_decode_weight", &Tuning::others_decode_weight},
      {"backlog_weight", &Tuning::backlog_weight},
      {"overdue_weight", &Tuning::overdue_weight},
      {"slot_wait_weight", &Tuning::slot_wait_weight},
      {"spread_per_request", &Tuning::spread_per_request},
      {"spread_requests", &Tuning::spread_requests},
      {"popular_users", &Tuning::popular_users},
      {"offloaded_worth", &Tuning::offloaded_worth},
      {"most_suspected_slowdown", &Tuning::most_suspected_slowdown},
      {"crowd_weight", &Tuning::crowd_weight},
      {"lead_steps", &Tuning::lead_steps},
      {"growth_reserved", &Tuning::growth_reserved},
      {"trusted_error", &Tuning::trusted_error},
      {"full_batch_starts", &Tuning::full_batch_starts},
      {"least_price", &Tuning::least_price},
      {"most_price", &Tuning::most_price},
      {"price_step", &Tuning::price_step},
      {"tolerated_misses", &Tuning::tolerated_misses},
      {"price_halved_after_s", &Tuning::price_halved_after_s},
      {"delay_weight", &Tuning::delay_weight},
      {"shortest_delay_paces", &Tuning::shortest_delay_paces},
      {"delay_growth", &Tuning::delay_growth},
      {"late_from", &Tuning::late_from},
      {"late_span", &Tuning::late_span},
      {"work_handicap", &Tuning::work_handicap},
      {"missed_handicap", &Tuning::missed_handicap},
      {"reserve_after_s", &Tuning::reserve_after_s},
      {"keep_ratio", &Tuning::keep_ratio},
      {"least_kept_share", &Tuning::least_kept_share},
      {"rest_gaps", &Tuning::rest_gaps},
      {"admit_memory", &Tuning::admit_memory},
      {"stay_share", &Tuning::stay_share},
      {"longest_pause_s", &Tuning::longest_pause_s},
      {"rotation_share", &Tuning::rotation_share},
      {"swap_s", &Tuning::swap_s},
      {"victim_weight", &Tuning::victim_weight},
      {"probe_rounds", &Tuning::probe_rounds},
      {"alike_speeds", &Tuning::alike_speeds},
      {"idle_holder_share", &Tuning::idle_holder_share},
      {"mean_weight", &Tuning::mean_weight},
      {"answer_memory", &Tuning::answer_memory},
      {"continued_share", &Tuning::continued_share},
      {"model_spread", &Tuning::model_spread},
      {"rate_spread", &Tuning::rate_spread},
      {"model_drift", &Tuning::model_drift},
      {"engine_spread", &Tuning::engine_spread},
      {"engine_drift", &Tuning::engine_drift},
      {"least_noise", &Tuning::least_noise},
      {"error_memory", &Tuning::error_memory},
      {"late_factor", &Tuning::late_factor},
      {"late_s", &Tuning::late_s},
      {"late_in_slowdown", &Tuning::late_in_slowdown},
      {"least_slowdown", &Tuning::least_slowdown},
  };
  static_assert(std::size(kEntries) * sizeof(double) == sizeof(Tuning));
  return kEntries;
}

}  // namespace warmroute::automatic
