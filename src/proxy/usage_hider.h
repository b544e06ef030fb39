#pragma once

#include <string>

#include "protocol/splice.h"
#include "proxy/call.h"
#include "proxy/line_editor.h"

namespace warmroute {

// Whether a key must be charged for a stream that would end without usage, and can be asked for it.
bool needs_usage_added(const Call& call, const Request& request);
void ask_for_usage(Splice& body, const Request& request);

// Takes the event with the usage out of such a stream again, since a client that did not ask for
// it may fail on an event without choices.
class UsageHider final : public LineEditor {
 public:
  explicit UsageHider(http::ReplyWriter& next);

 private:
  bool takes(int status, const http::Headers& headers) const override;
  bool may_change(std::string_view lines) const override;
  void edit(std::string_view line, std::string& out) override;

  bool has_hidden_line_ = false;  // so the blank line that follows goes too
};

}  // namespace warmroute
