// Takes request bodies, one on each line, from their bytes to a lookup in the index, on one thread.
// Prints what each cost as a line of JSON.
//
// Usage: tokens_bench TOKENIZER_FOLDER /v1/PATH < BODIES

#include <fmt/core.h>

#include <iostream>

#include "cache_index/index.h"
#include "fleet/fleet.h"
#include "lib/telemetry/log.h"
#include "protocol/request.h"
#include "tokenizer/local_tokenizer.h"
#include "tokenizer/settings.h"

namespace warmroute {
namespace {

constexpr int kEngines = 8;

SharedSnapshot make_fleet() {
  Membership membership;
  for (int i = 0; i < kEngines; ++i) {
    membership.engines.push_back({.url = fmt::format("http://engine-{}", i), .models = {{"m"}}});
  }
  Fleet fleet;
  fleet.set_membership(std::move(membership));
  return fleet.snapshot();
}

void measure(const LocalTokenizer& tokenizer, const ApiRoute& route) {
  SharedSnapshot fleet = make_fleet();
  const FleetModel& pool = *fleet->find_model("m");
  KvIndex index;
  index.follow(fleet);
  size_t turn = 0;
  for (std::string line; std::getline(std::cin, line); ++turn) {
    auto body = std::make_shared<Bytes>(line);
    std::vector<uint32_t> matched;
    std::vector<MatchDetail> details;

    TimePoint start = Clock::now();
    Request request = Request::read(route, body, "application/json", "").value();
    TimePoint viewed = Clock::now();
    Prompt prompt = Prompt::read(route.api, *request.json()).value();
    Encoded encoded = tokenizer.encode(prompt).value();
    TimePoint tokenized = Clock::now();
    SharedPromptKeys keys = index.keys_for(pool, "", encoded.ids);
    index.look_up(*keys, start, matched, details);
    TimePoint end = Clock::now();

    const Engine& engine = *(*pool.candidates)[turn % kEngines].engine;
    index.remember(keys, engine, std::nullopt, end);
    fmt::print(
        R"({{"view_s":{},"tokenize_s":{},"lookup_s":{},"tokens":{},"new_bytes":{},"matched":{}}})"
        "\n",
        to_seconds(viewed - start), to_seconds(tokenized - viewed), to_seconds(end - tokenized),
        encoded.ids.size(), encoded.new_bytes,
        engine.slot < matched.size() ? matched[engine.slot] : 0);
  }
}

}  // namespace
}  // namespace warmroute

int main(int count, char** words) try {
  using namespace warmroute;
  std::ios::sync_with_stdio(false);
  log::configure({.level = log::Level::error});
  const ApiRoute* route = count == 3 ? find_route(words[2]) : nullptr;
  if (route == nullptr) throw std::invalid_argument("usage: tokens_bench FOLDER /v1/PATH < BODIES");
  auto tokenizer = read_tokenizer_files(words[1]).and_then([](const TokenizerFiles& files) {
    return LocalTokenizer::load(files, "", TurnCache(TokenizerSettings().cache_bytes));
  });
  if (!tokenizer) throw std::runtime_error(tokenizer.error());
  measure(**tokenizer, *route);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
