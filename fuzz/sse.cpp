// What is read from an engine's reply does not depend on how the reply is cut, and a resumed
// stream is whole events with one [DONE] at most.

#include "extensions/resume/stitcher.h"
#include "fuzz.h"
#include "lib/base/text.h"
#include "protocol/reply_scanner.h"

namespace warmroute::fuzz {
namespace {

void check_scanner(std::string_view reply, bool event_stream) {
  ReplyScanner whole(event_stream);
  const uint32_t events = whole.feed(reply);
  ReplyScanner pieced(event_stream);
  uint32_t pieced_events = 0;
  for (const auto& piece : cut(reply)) pieced_events += pieced.feed(view(piece));

  check(events == pieced_events && events <= reply.size() / 7, "events are counted alike");
  check(whole.between_events() == pieced.between_events(), "events end alike");
  // A line that has not ended may have been read only in part.
  if (event_stream && !reply.ends_with('\n')) return;
  check(whole.usage() == pieced.usage(), "usage is read alike");
  check(whole.response_id() == pieced.response_id(), "the id is read alike");
  check(whole.content() == pieced.content(), "output and failures are found alike");
}

// A form feed parts the first engine's reply from the next one's.
std::string stitch(std::string_view replies, bool in_pieces) {
  static const resume::Terms terms = {
      .is_chat = true,
      .wants_usage = true,
      .stops = *resume::StopStrings::read(JsonValue(R"(["ab!","\u00e9!"])"), false)};
  resume::Stitcher stitcher(terms);
  resume::Answer& answer = stitcher.answer();
  std::string out;
  for (std::string_view reply : split(replies, '\f')) {
    const std::string text = std::string(reply) + "\n\n";
    if (in_pieces) {
      for (const auto& piece : cut(text)) stitcher.feed(view(piece), out);
    } else {
      stitcher.feed(text, out);
    }
    stitcher.end_if_finished(out);
    check(answer.sent_bytes <= answer.text.size(), "no more is sent than was received");
    if (stitcher.state() == resume::Stitcher::State::done || answer.obstacle) break;
    check(answer.context.size() == answer.prompt_tokens + answer.output_tokens, "tokens add up");
    if (!answer.is_settled) answer.settle(answer.text + "ab");
    stitcher.begin_leg();
  }
  return out;
}

void check_stitcher(std::string_view replies) {
  const std::string out = stitch(replies, false);
  check(out == stitch(replies, true), "any split gives the client the same bytes");
  resume::EventSplitter splitter;
  for (std::string_view rest = out; !rest.empty();) {
    const auto event = splitter.next(rest);
    check(event.has_value(), "only whole events are passed on");
    if (event->data == "[DONE]") return check(rest.empty(), "nothing follows [DONE]");
    check(event->data.empty() || event->data.starts_with('{') || JsonView::parse(event->data),
          "an event is an object");
  }
}

}  // namespace

void test(std::string_view input) {
  check_scanner(input, true);
  check_scanner(input, false);
  check_stitcher(input);
}

}  // namespace warmroute::fuzz
