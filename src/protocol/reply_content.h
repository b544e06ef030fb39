#pragma once

#include <cstdint>
#include <string_view>

// Tells an answer from a failure that is dressed as one, in each API that generates text.
namespace warmroute {

struct ReplyContent {
  enum class Failure : uint8_t {
    none,
    error,
    abort,
    // It ends with no token counted, though any real answer has one, if only the one that ends it.
    // This is all that vLLM shows of some aborts. After output it means only that nobody counts.
    no_tokens,
  };

  // False for what only opens or closes an answer, such as a chat's role or the usage.
  bool has_output = false;
  Failure failure = Failure::none;
  int error_status = 0;  // the HTTP status that an error stands for

  bool operator==(const ReplyContent&) const = default;
};

// For the data of one event, or for a whole reply. Whatever is not understood counts as output.
ReplyContent read_reply_content(std::string_view json);

// False only if `read_reply_content` would find no failure. Much faster than that.
bool may_report_failure(std::string_view json);

// Whether the body of a 404 says that the engine does not have the model.
bool reports_missing_model(std::string_view json);

}  // namespace warmroute
