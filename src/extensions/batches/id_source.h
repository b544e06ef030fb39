#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warmroute::batches {

// Ids that sort by age, so that a list can go on after one that has been deleted.
class IdSource {
 public:
  // Later ids sort after this one, even if the clock has been set back.
  void continue_after(std::string_view id);
  // The prefix ends in its only '-' or '_'.
  std::string next(std::string_view prefix);

 private:
  int64_t last_time_us_ = 0;
};

}  // namespace warmroute::batches
