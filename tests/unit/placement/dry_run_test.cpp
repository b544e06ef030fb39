#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <tuple>

#include "placement/decision_trace.h"
#include "placement/describe.h"
#include "placement/policies/prefix_index.h"
#include "placement/queue/scheduler.h"
#include "placement/table.h"
#include "support/indexed_fleet.h"
#include "support/requests.h"

namespace warmroute {
namespace {

// The engine, the prefill engine, the rank and the reason. All are empty for a request that is
// held.
using Choice = std::tuple<std::string, std::string, std::optional<uint32_t>, std::string_view>;

std::vector<EngineSpec> specs_with_roles(size_t count) {
  std::vector<EngineSpec> specs = engine_specs(count);
  for (size_t i = 0; i < count; ++i) specs[i].models[0].label = i % 2 ? "decode" : "prefill";
  return specs;
}

// A scheduler with real indexes. A request is a number, and its prompt one of a few.
class Stagehand : IndexedFleet {
 public:
  Stagehand(const PolicyEntry& policy, size_t engines, size_t queue, bool has_roles = true)
      : IndexedFleet(has_roles ? specs_with_roles(engines) : engine_specs(engines)),
        scheduler_(std::make_shared<Scheduler>(
            policy.make({settings_, std::make_shared<PrefixIndex>(1 << 20), index}, "m"),
            QueueSettings{.max_requests = queue}, std::make_shared<QueueLevel>())) {
    for (size_t i = 0; i < engines; ++i) {
      engine(i).set_report(EngineReport{.ranks = 2, .kv_capacity_tokens = 2000});
    }
    announce(0, tokens_from(0, 512), {.rank = 1});
  }

  Choice dry_run(uint32_t request, DecisionTrace& sheet) {
    const Decision decision = scheduler_->dry_run(*facts_of(request), candidates_, sheet, now);
    if (decision.kind == Decision::Kind::hold) return {};
    auto url = [&](size_t i) { return sheet.rows[i].candidate->engine->url; };
    return {url(decision.engine), decision.prefill_engine ? url(*decision.prefill_engine) : "",
            decision.rank, decision.reason};
  }

  // A request that is held leaves at once.
  Choice place(uint32_t request) {
    auto admission = scheduler_->admit(facts_of(request), candidates_, now);
    auto* placement = std::get_if<Placement>(&admission);
    if (placement == nullptr) return {};
    const Plan& plan = running_.emplace_back(std::move(placement->value()));
    return {plan.answer.engine().url, plan.prefill ? plan.prefill.engine().url : "",
            (plan.prefill ? plan.prefill : plan.answer).rank(), plan.reason};
  }

  void pass_time(size_t most_running) {
    now += std::chrono::milliseconds(20);
    for (; running_.size() > most_running; running_.pop_front()) {
      running_.front().answer.finish({.verdict = Verdict::success, .output_tokens = 10}, now);
    }
  }

 private:
  std::shared_ptr<RequestFacts> facts_of(uint32_t request) {
    const uint32_t prompt = request % 40;
    std::string members = R"("prompt":")" + std::string(1024, static_cast<char>('A' + prompt % 26));
    members += request % 3 == 0 ? R"(","priority":-1)" : R"(","n":1)";
    if (request % 7 == 0) members += R"(,"user":"ann")";
    auto facts = std::make_shared<RequestFacts>();
    fill_facts(*facts, request_with(members, "/v1/completions"), "m", scheduler_->needs(),
               settings_, {});
    if (scheduler_->needs().wants_tokens()) {
      facts->blocks = keys(tokens_from(prompt < 10 ? 0 : prompt * 1000, 512));
      facts->prompt_tokens = 512;
    }
    return facts;
  }

  const PolicySettings settings_{.session_key = "user",
                                 .prefill_model_labels = {"prefill"},
                                 .decode_model_labels = {"decode"}};
  const SharedCandidates candidates_ = fleet.snapshot()->find_model("m")->candidates;
  std::shared_ptr<Scheduler> scheduler_;
  std::deque<Plan> running_;
};

TEST(DryRun, ForetellsEveryPolicyAndChangesNoLaterChoice) {
  for (const PolicyEntry& policy : policy_table()) {
    for (const auto& [engines, queue] : {std::pair{4, 0}, {4, 8}, {140, 8}}) {
      SCOPED_TRACE(testing::Message() << policy.name << ", " << engines << ", " << queue);
      Stagehand asked(policy, engines, queue);
      Stagehand left_alone(policy, engines, queue);
      std::mt19937 random(engines);
      int held = 0;
      for (size_t step = 0; step < 160; ++step) {
        DecisionTrace sheet;
        asked.dry_run(random(), sheet);
        const uint32_t request = random();
        const Choice foretold = asked.dry_run(request, sheet);
        ASSERT_EQ(asked.place(request), foretold) << step;
        ASSERT_EQ(left_alone.place(request), foretold) << step;
        held += foretold == Choice() ? 1 : 0;
        for (Stagehand* each : {&asked, &left_alone}) each->pass_time(step % 80 / 2);
      }
      EXPECT_EQ(held > 0, policy.name == "auto" && engines == 4 && queue > 0);
    }
  }
}

TEST(DryRun, ShowsTheCacheLoadAndScoreThatDecided) {
  for (const char* name : {"auto", "loadaware"}) {
    Stagehand stagehand(*find_policy(name), 3, 8, /*has_roles=*/false);
    stagehand.place(0);
    DecisionTrace sheet;
    const std::string chosen = std::get<0>(stagehand.dry_run(0, sheet));
    ASSERT_EQ(sheet.rows.size(), 3);
    EXPECT_EQ(sheet.prompt_unit, "tokens");
    EXPECT_EQ(sheet.rows[0].cached, 512);
    EXPECT_EQ(sheet.rows[0].in_flight, 1);
    EXPECT_EQ(sheet.rows[1].cached + sheet.rows[1].in_flight, 0);
    const double sign = sheet.scale.value().lowest_wins ? 1 : -1;
    const auto best = std::ranges::min_element(
        sheet.rows, {}, [&](const auto& row) { return sign * row.score.value().value; });
    EXPECT_EQ(best->candidate->engine->url, chosen) << name;
  }
}

}  // namespace
}  // namespace warmroute
