#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/snapshot.h"
#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/base/memory_budget.h"
#include "tokenizer/settings.h"
#include "tokenizer/tokens.h"

namespace warmroute {

class MetricsWriter;
class Request;
namespace http {
class Client;
}

struct TokenizerStatus {
  std::string model;
  std::string_view source;  // "loading", "folder", "cache", "hub", "engine" or "none"
  std::string detail;       // what was loaded, or why nothing was
};

// Turns requests into token ids, each with its own model's tokenizer and chat template.
class Tokenizers {
 public:
  // Make it on the control loop, with that loop's client. `engine_key` may be empty.
  Tokenizers(TokenizerSettings settings, std::string engine_key, http::Client& control_client);
  ~Tokenizers();

  // These three are for the control loop. Nothing is loaded until it is enabled.
  void set_enabled(bool enabled);
  void follow(const SharedSnapshot& snapshot);
  Task<> run(Cancellation& stop);

  // Any loop, with that loop's client. There are no ids if the request has no prompt, or none came
  // within the settings' wait. With `may_check`, an engine is now and then asked for the same ids.
  Task<PromptTokens> encode(const Request& request, const FleetModel& served, http::Client& client,
                            Cancellation& cancellation, bool may_check = true);

  // Any thread. While memory is tight, no tokenizer loads and no long prompt is tokenized.
  void set_tight(bool is_tight);
  // Any thread, and it blocks. False gives the cache its full size again.
  void shrink_cache(bool is_shrunk);
  std::vector<MemoryUse> memory() const;

  // Any thread. One entry per served model, sorted by name.
  std::vector<TokenizerStatus> status() const;
  void write_metrics(MetricsWriter& out) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace warmroute
