#include "extensions/pii/regex_analyzer.h"

#include "extensions/pii/pattern_finder.h"
#include "extensions/pii/request_text.h"

namespace warmroute::pii {
namespace {

// A huge body gives its worker back between steps, so that other jobs get their turn.
constexpr int kWindowsPerStep = 16;

class RegexAnalyzer : public Analyzer {
 public:
  RegexAnalyzer(PatternFinder finder, WorkerPool& workers)
      : finder_(std::move(finder)), workers_(workers) {}

  Task<Result<Findings, Failure>> analyze(const Call& call, const Request& request) override {
    RequestText text(request);
    Findings findings;
    auto reaches_end = [&] {
      for (int i = 0; i < kWindowsPerStep; ++i) {
        const std::string_view window = text.next();
        if (window.empty()) return true;
        finder_.find(window, findings);
      }
      return false;
    };
    while (!call.cancellation.cancelled()) {
      const std::optional<bool> ended = co_await run_step(request, workers_, reaches_end);
      if (!ended) co_return fail(Failure::overloaded);
      if (*ended) break;
    }
    co_return findings;
  }

 private:
  const PatternFinder finder_;
  WorkerPool& workers_;
};

}  // namespace

Result<std::unique_ptr<Analyzer>> open_regex_analyzer(std::span<const Type> types,
                                                      WorkerPool& workers) {
  auto finder = PatternFinder::make(types);
  if (!finder) return fail(finder.error());
  return std::make_unique<RegexAnalyzer>(std::move(*finder), workers);
}

}  // namespace warmroute::pii
