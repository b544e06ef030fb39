// Times what the router does with a body, without HTTP. Each line of output is a name, a tab and
// the microseconds measured.

#include <algorithm>
#include <cstdio>
#include <random>

#include "placement/describe.h"
#include "placement/policies/prefix_index.h"
#include "placement/table.h"
#include "protocol/reply_scanner.h"

namespace warmroute {
namespace {

constexpr int kBatches = 41;
constexpr int kCallsPerBatch = 500;
constexpr std::string_view kChatStart = R"({"messages":[{"role":"system","content":")";

// The median batch, which a busy machine disturbs less than the mean.
template <class Work>
void report(const std::string& name, Work work) {
  std::vector<double> batches_us;
  for (int batch = 0; batch < kBatches; ++batch) {
    const TimePoint start = Clock::now();
    for (int call = 0; call < kCallsPerBatch; ++call) {
      auto result = work();
      asm volatile("" : : "g"(&result) : "memory");
    }
    batches_us.push_back(to_seconds(Clock::now() - start) * 1e6 / kCallsPerBatch);
  }
  std::ranges::sort(batches_us);
  std::printf("%s\t%.3f\n", name.c_str(), batches_us[kBatches / 2]);
}

using Words = std::vector<std::string_view>;
const Words kProse = {"the ", "router ", "places ", "a ", "request, ", "and ", "then ", "waits. "};
const Words kEscapes = {"\\\"a\\\": ", "\\n", "\\\\", "{", "}", "[1]", "\\u4e2d", "\\t", "x"};
const Words kCode = {
    "    if (count > limit) {\\n",    "      return items[index];\\n", "    }\\n",
    "    total += weight * size;\\n", "    // Keep the order.\\n",     R"(    log(\"done\");\n)"};
const Words kChinese = {"中", "文", "路由", "。"};

std::shared_ptr<Bytes> chat(size_t bytes, size_t messages, const Words& words) {
  std::mt19937 random(1);
  std::string body = std::string(kChatStart) + "0000000000000000";
  for (size_t message = 1; message <= messages; ++message) {
    while (body.size() < bytes * message / messages) body += words[random() % words.size()];
    body += message < messages ? R"("},{"role":"user","content":")" : R"("}],)";
  }
  return std::make_shared<Bytes>(body + R"("model":"m","stream":true,"max_tokens":100})");
}

Request view(const SharedBytes& body) {
  static const ApiRoute& route = *find_route("/v1/chat/completions");
  return Request::read(route, body, "application/json", "").value();
}

// Every engine has requests in flight, so no search for the least loaded ends early.
class BusyFleet {
 public:
  BusyFleet(std::string_view policy, size_t engines)
      : context_{{.session_key = "model",
                  .prefill_model_labels = {"p"},
                  .decode_model_labels = {"d"}},
                 std::make_shared<PrefixIndex>(PolicySettings().prefix_index_bytes)},
        policy_(find_policy(policy)->make(context_, "m")),
        candidates_(make_engines(engines)) {}

  size_t place(const Request& request) {
    RequestFacts facts;
    fill_facts(facts, request, "m", policy_->needs(), context_.settings, {});
    const Query query{facts, candidates_};
    policy_->caches().look_up(facts, candidates_, {});
    policy_->sync(query);
    const Decision decision = policy_->choose(query);
    policy_->commit(query, decision);
    const size_t first = decision.prefill_engine.value_or(decision.engine);
    policy_->caches().remember(facts, *candidates_[first].engine, {}, {});
    return first;
  }

 private:
  std::vector<Candidate> make_engines(size_t count) {
    std::vector<Candidate> list;
    for (size_t slot = 0; slot < count; ++slot) {
      auto engine = std::make_shared<Engine>("http://e" + std::to_string(slot), "id", slot);
      for (size_t n = 0; n <= slot % 3; ++n) leases_.emplace_back(*engine);
      list.push_back({engine, slot % 2 == 0 ? "p" : "d"});
    }
    return list;
  }

  std::vector<Lease> leases_;
  PolicyContext context_;
  std::unique_ptr<Policy> policy_;
  Candidates candidates_;
};

void time_chat(const std::string& name, const std::shared_ptr<Bytes>& body) {
  report("view, " + name, [&] { return view(body); });
  BusyFleet fleet("prefixaware", 64);
  report("view and prefixaware, known, " + name, [&] { return fleet.place(view(body)); });
  char* number = const_cast<char*>(body->view().data()) + kChatStart.size();
  uint64_t serial = 0;
  report("view and prefixaware, new, " + name, [&] {
    ++serial;
    for (int i = 0; i < 16; ++i) number[i] = static_cast<char>('a' + (serial >> 4 * i & 15));
    return fleet.place(view(body));
  });
}

void time_event(const std::string& name, const std::string& ending) {
  const std::string event =
      R"(data: {"id":"chatcmpl-8f2d0c5b9e4a4d7c8b1a3f6e5d4c3b2a","object":"chat.completion.chunk",)"
      R"("created":1760000000,"model":"meta-llama/Llama-3.1-8B-Instruct","choices":[{"index":0,)"
      R"("delta":{"content":" word"},"logprobs":null,"finish_reason":null}])" +
      ending + "}\n\n";
  ReplyScanner scanner(true);
  report(name, [&] { return scanner.feed(event); });
}

void run() {
  const auto small = chat(1024, 2, kProse);
  report("view, 1 KiB", [&] { return view(small); });
  time_chat("64 KiB of prose in 2 messages", chat(65536, 2, kProse));
  time_chat("64 KiB of prose in 100 messages", chat(65536, 100, kProse));
  time_chat("64 KiB of code", chat(65536, 20, kCode));
  time_chat("64 KiB of escapes", chat(65536, 20, kEscapes));
  time_chat("64 KiB of Chinese", chat(65536, 20, kChinese));
  const Request request = view(small);
  for (const char* policy :
       {"roundrobin", "session", "prefixaware", "priority", "disaggregated_prefill"}) {
    BusyFleet fleet(policy, 1000);
    report(std::string(policy) + ", 1 KiB, 1,000 engines", [&] { return fleet.place(request); });
  }
  time_event("scan an event", "");
  time_event("scan an event with null usage", R"(,"usage":null)");
}

}  // namespace
}  // namespace warmroute

int main() { warmroute::run(); }
