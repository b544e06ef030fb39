#include "app/demo/traffic.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <utility>

#include "lib/base/text.h"
#include "lib/http/client.h"
#include "lib/json/json_builder.h"
#include "protocol/reply_scanner.h"

namespace warmroute::demo {
namespace {

struct Range {
  uint32_t least;
  uint32_t most;
};

// In words, each of which is one token to the modelled engine.
constexpr uint32_t kSystemPromptWords = 600;
constexpr Range kDocumentWords{2000, 8000};
constexpr Range kQuestionWords{20, 120};
constexpr Range kAnswerWords{20, 60};

// Each team has a system prompt of its own.
constexpr std::string_view kTeams[] = {"support", "search", "agents"};
constexpr uint32_t kSystemPrompts = std::size(kTeams);
constexpr Range kTurns{4, 10};
constexpr Range kPauseMs{100, 1200};
constexpr Duration kTimeout = std::chrono::seconds(120);

class Writer {
 public:
  explicit Writer(uint32_t seed) : random_(seed) {}

  uint32_t pick(Range range) { return range.least + random_() % (range.most - range.least + 1); }

  std::string words(uint32_t count) {
    std::string text;
    for (uint32_t word = 0; word < count; ++word) {
      text += ' ';
      for (int letter = 0; letter < 3; ++letter) text += static_cast<char>(pick({'a', 'z'}));
    }
    return text;
  }

 private:
  std::mt19937 random_;
};

JsonObjectBuilder message(std::string_view role, std::string_view text) {
  return JsonObjectBuilder().set("role", role).set("content", text);
}

std::string text_of_stream(std::string_view events) {
  std::string text;
  for (std::string_view line : split(events, '\n')) {
    const auto chunk = JsonView::parse(line.substr(std::min(line.find('{'), line.size())));
    if (!chunk) continue;
    for (JsonValue choice : (*chunk)["choices"].elements()) {
      choice["delta"]["content"].append_string_to(text);
    }
  }
  return text;
}

// Streams one answer, counts it and gives its text.
Task<Result<std::string>> ask(http::Client& client, std::string url, std::string_view team,
                              std::string body, Tally& tally, Cancellation& stop) {
  http::Fetch request{.method = "POST",
                      .url = std::move(url),
                      .body = std::move(body),
                      .timeout = kTimeout,
                      .cancellation = &stop};
  request.headers.add("content-type", "application/json").add(kTenantHeader, team);
  const TimePoint sent_at = Clock::now();
  http::IoResult<http::Reply> reply = co_await client.open(std::move(request));
  if (!reply) co_return fail(reply.error().cause);
  if (reply->head().status != 200) co_return fail(fmt::format("status {}", reply->head().status));
  const std::string engine(reply->head().find("x-warmroute-engine").value_or(""));

  std::string events;
  Served served{.requests = 1};
  while (!reply->done()) {
    const http::IoResult<std::string_view> piece = co_await reply->read(sent_at + kTimeout, &stop);
    if (!piece) co_return fail(piece.error().cause);
    if (events.empty()) served.first_token_wait = Clock::now() - sent_at;
    events += *piece;
  }
  ReplyScanner scanner(/*event_stream=*/true);
  scanner.feed(events);
  served.prompt_tokens = scanner.usage().prompt_tokens.value_or(0);
  served.cached_tokens = scanner.usage().cached_tokens.value_or(0);
  tally.by_engine[engine] += served;
  co_return text_of_stream(events);
}

std::string chat_body(uint32_t user, const JsonArrayBuilder& messages, uint32_t answer_words) {
  JsonObjectBuilder body;
  body.set("model", kModel).set("user", fmt::format("user-{}", user)).set("messages", messages);
  body.set("max_tokens", answer_words).set("stream", true);
  return body.set("stream_options", JsonObjectBuilder().set("include_usage", true)).take();
}

}  // namespace

Task<> simulate_user(uint32_t number, http::Client& client, std::string chat_url, Tally& tally,
                     Cancellation& stop) {
  const std::string system_prompt = Writer(number % kSystemPrompts).words(kSystemPromptWords);
  Writer writer(kSystemPrompts + number);
  for (;;) {
    JsonArrayBuilder messages;
    messages.push(message("system", system_prompt));
    messages.push(message("user", writer.words(writer.pick(kDocumentWords))));
    for (uint32_t turns = writer.pick(kTurns); turns > 0; --turns) {
      if (!co_await sleep_for(std::chrono::milliseconds(writer.pick(kPauseMs)), &stop)) co_return;
      std::string body = chat_body(number, messages, writer.pick(kAnswerWords));
      const Result<std::string> answer = co_await ask(
          client, chat_url, kTeams[number % kSystemPrompts], std::move(body), tally, stop);
      if (stop.cancelled()) co_return;
      if (!answer) {
        ++tally.failed;
        tally.last_failure = answer.error();
        break;
      }
      messages.push(message("assistant", *answer));
      messages.push(message("user", writer.words(writer.pick(kQuestionWords))));
    }
  }
}

}  // namespace warmroute::demo
