#include "proxy/routing_log.h"

#include <algorithm>

#include "lib/telemetry/log.h"
#include "proxy/secret_headers.h"

namespace warmroute {
namespace {

constexpr size_t kMaxShownBytes = 256;

// A space in a client's text would shift the fields of the line.
std::string as_word(std::string_view text) {
  std::string word(text.substr(0, kMaxShownBytes));
  std::ranges::replace(word, ' ', '_');
  return word;
}

std::string shown_session(const Call& call, std::string_view session) {
  if (session.data() == nullptr) return "None";
  const std::string& key = call.loop.routing()->settings.session_key;
  return is_secret_header(key) ? "****" : as_word(session);
}

}  // namespace

void log_routing(const Call& call, std::string_view session, std::string_view server_url,
                 TimePoint now) {
  if (!log::enabled(log::Level::info)) return;
  using std::chrono::microseconds;
  // Whole numbers format several times faster than doubles.
  const auto unix_us =
      duration_cast<microseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
  const auto delay_100us = (duration_cast<microseconds>(now - call.received_at).count() + 50) / 100;
  log::info("Routing request {} with session id {} to {} at {}.{:06}, process time = {}.{:04}",
            as_word(call.id), shown_session(call, session), server_url, unix_us / 1'000'000,
            unix_us % 1'000'000, delay_100us / 10'000, delay_100us % 10'000);
}

}  // namespace warmroute
