#include "extensions/resume/settings.h"

namespace warmroute {

void add_resume_options(flags::Table& table, ResumeSettings& settings) {
  table.section("Resuming streams");
  table.add("resume-streams", flags::toggle(settings.enabled),
            "When an engine fails or stalls during a streamed chat or completion, continue the "
            "answer on another engine.");
  table.add("resume-max-attempts", flags::integer(settings.max_attempts, 1, 100),
            "How often one stream may be continued before it ends in an error event.");
  table.add("resume-max-memory", flags::bytes(settings.max_kept_bytes, 1),
            "Memory for the requests and tokens of all open streams. A stream that does not fit is "
            "served, but cannot be continued.");
}

}  // namespace warmroute
