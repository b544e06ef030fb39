#pragma once

#include <array>
#include <string>
#include <vector>

#include "proxy/call.h"
#include "proxy/request_record.h"

namespace warmroute {

// What an engine can be taken to have generated for a request, if it does not say.
struct OutputGuess {
  uint64_t after(Duration time_at_engine) const;

  uint64_t most_tokens = 0;  // of each choice
  uint64_t choices = 1;
};

// Gathers the record of one call while it runs. A call has one only if something reads it.
class Recording {
 public:
  // `request` is null if there is none, or it could not be read.
  Recording(const Call& call, const Request* request);
  Recording(const Recording&) = delete;

  void on_queued(Duration wait) { queued_ += wait; }
  void on_tokenized(uint32_t prompt_tokens) { prompt_guess_ = prompt_tokens; }
  void on_attempt_end(std::string_view server, Stage stage, const Outcome& outcome,
                      std::optional<TimePoint> first_output_at, TimePoint now);
  void on_response_id(std::string_view id) { response_id_ = id; }
  // `body` is that of the router's own error reply.
  void on_refusal(std::string_view body);
  void set_cause(std::string cause) { cause_ = std::move(cause); }

  uint32_t prompt_guess() const { return prompt_guess_; }
  std::string_view response_id() const { return response_id_; }
  const OutputGuess& output_guess() const { return output_guess_; }
  // What the call has cost, given how it ended.
  TokenCounts tokens(const Outcome& outcome) const;
  // The first call fixes the record, which lasts as long as this does.
  const RequestRecord& finish(const Outcome& outcome);

 private:
  const Call& call_;
  std::string route_;
  uint32_t prompt_guess_ = 0;
  OutputGuess output_guess_;
  Duration queued_{};
  std::vector<AttemptSummary> attempts_;
  std::string response_id_;
  std::string cause_;
  std::array<std::string, 6> cleaned_;  // the record's texts, where the client's would not do
  std::optional<RequestRecord> record_;
};

}  // namespace warmroute
