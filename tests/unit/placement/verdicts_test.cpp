// What the policies that follow caches learn from the way in which an attempt ends.

#include <gtest/gtest.h>

#include "placement/placement.h"
#include "placement/queue/scheduler.h"
#include "support/indexed_fleet.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kTurnLength = 1024;

// The parameters are the policy, and whether prompts are tokenized.
class Verdicts : public testing::TestWithParam<std::pair<const char*, bool>>,
                 protected IndexedFleet {
 protected:
  Verdicts() : IndexedFleet(engine_specs(4)) {}

  std::shared_ptr<RequestFacts> prompt(uint32_t chat, uint32_t turns = 1) const {
    auto facts = std::make_shared<RequestFacts>(
        RequestFacts{.generates = true, .streaming = true, .prompt_tokens = turns * kTurnLength});
    if (GetParam().second) {
      facts->blocks = keys(tokens_from(chat * 100'000, facts->prompt_tokens));
    } else {
      for (uint32_t turn = 1; turn <= turns; ++turn) {
        facts->text.push_back({chain_hash(chain_hash(1, chat), turn), turn * kTurnLength});
      }
    }
    return facts;
  }

  Leg start(const std::shared_ptr<RequestFacts>& facts, const SharedCandidates& among) {
    return std::move(scheduler_->place(facts, among, now)->answer);
  }

  EngineSlot serve(const std::shared_ptr<RequestFacts>& facts, Verdict verdict,
                   const SharedCandidates& among) {
    Leg leg = start(facts, among);
    const EngineSlot slot = leg.engine().slot;
    leg.finish({.verdict = verdict, .output_tokens = 1}, now += 60ms);
    return slot;
  }

  uint32_t cached_on(EngineSlot slot, const std::shared_ptr<RequestFacts>& facts) {
    scheduler_->caches().look_up(*facts, *all_, now);
    return facts->matched_on(engine(slot));
  }

  SharedCandidates only(std::initializer_list<size_t> positions) const {
    std::vector<Candidate> list;
    for (size_t position : positions) list.push_back((*all_)[position]);
    return std::make_shared<Candidates>(std::move(list));
  }

  const SharedCandidates all_ = fleet.snapshot()->find_model("m")->candidates;
  const std::shared_ptr<Scheduler> scheduler_ = std::make_shared<Scheduler>(
      find_policy(GetParam().first)
          ->make({{}, std::make_shared<PrefixIndex>(1 << 20), index}, "m"));
};

INSTANTIATE_TEST_SUITE_P(, Verdicts,
                         testing::Values(std::pair{"auto", true}, std::pair{"auto", false},
                                         std::pair{"prefixaware", false},
                                         std::pair{"kvaware", true}, std::pair{"loadaware", true}));

TEST_P(Verdicts, APromptThatWasNotComputedIsForgottenAndTheEarlierTurnsAreNot) {
  serve(prompt(1), Verdict::success, only({0}));
  for (Verdict verdict :
       {Verdict::engine_fault, Verdict::busy, Verdict::client_fault, Verdict::inconclusive}) {
    serve(prompt(1, 3), verdict, only({0}));
    EXPECT_EQ(cached_on(0, prompt(1, 3)), kTurnLength);
    serve(prompt(2, 3), verdict, only({0}));
    EXPECT_EQ(cached_on(0, prompt(2, 3)), 0);
  }
}

TEST_P(Verdicts, APromptIsRememberedIfItsClientLeavesAfterTheFirstToken) {
  Leg leg = start(prompt(1), only({0}));
  leg.first_output(now += 60ms);
  leg.finish({Verdict::client_fault}, now);
  EXPECT_EQ(cached_on(0, prompt(1)), kTurnLength);
}

TEST_P(Verdicts, AFailureDoesNotEraseWhatAnotherRequestComputes) {
  Leg refused = start(prompt(1), only({0}));
  Leg served = start(prompt(1, 2), only({0}));
  refused.finish({Verdict::client_fault}, now);
  served.finish({Verdict::success}, now += 60ms);
  EXPECT_EQ(cached_on(0, prompt(1, 2)), 2 * kTurnLength);
}

TEST_P(Verdicts, NeitherOneClientsErrorsNorRetriesAmongFewerEnginesMoveOtherChats) {
  std::vector<EngineSlot> homes;
  for (uint32_t chat = 1; chat <= 8; ++chat)
    homes.push_back(serve(prompt(chat), Verdict::success, all_));
  for (uint32_t chat = 1; chat <= 8; ++chat) {
    const EngineSlot home = homes[chat - 1];
    for (uint32_t i = 0; i < 20; ++i) serve(prompt(99, 30), Verdict::client_fault, only({home}));
    serve(prompt(50 + chat), Verdict::success, only({(home + 1) % 4, (home + 2) % 4}));
    EXPECT_EQ(serve(prompt(chat, 2), Verdict::success, all_), home) << chat;
  }
}

}  // namespace
}  // namespace warmroute
