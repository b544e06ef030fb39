#include "extensions/batches/id_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "lib/base/clock.h"
#include "lib/base/uuid.h"

namespace warmroute::batches {
namespace {

constexpr size_t kIdTimeDigits = 14;

}  // namespace

void IdSource::continue_after(std::string_view id) {
  const std::string_view digits = id.substr(id.find_first_of("-_") + 1, kIdTimeDigits);
  int64_t time_us = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), time_us, 16);
  last_time_us_ = std::max(last_time_us_, time_us);
}

std::string IdSource::next(std::string_view prefix) {
  last_time_us_ = std::max(last_time_us_ + 1, static_cast<int64_t>(unix_seconds() * 1e6));
  return fmt::format("{}{:0{}x}{:010x}", prefix, last_time_us_, kIdTimeDigits, random_bits() >> 24);
}

}  // namespace warmroute::batches
