#include "server/picker/ext_proc.h"

#include "fuzz.h"

namespace warmroute::fuzz {

void test(std::string_view input) {
  http::HeadBuilder builder(2048);
  const auto message = ext_proc::decode(input, &builder);
  if (!message) return;
  check(lies_in(message->body, input) && lies_in(message->served_endpoint, input),
        "views lie in the message");
  if (message->phase == ext_proc::Phase::response_headers) {
    const auto head = builder.take_response();
    check(!head || (head->status >= 100 && head->status <= 999), "a status has three digits");
    return;
  }
  const auto head = builder.take_request(true);
  if (!head) return;
  http::Headers passed_on;
  passed_on.add_end_to_end(*head);
  check(passed_on.list().size() <= head->headers.size(), "no header turns into two");
  check(head->target.find_first_of(" \r\n") == std::string_view::npos, "a target is one word");
  const auto edits = ext_proc::HeaderEdits::between(*head, head->headers);
  check(edits.set.empty() && edits.removed.empty(), "equal headers need no edits");
}

}  // namespace warmroute::fuzz
