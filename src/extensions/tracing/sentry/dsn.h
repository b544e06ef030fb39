#pragma once

#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace warmroute::sentry {

// SCHEME://KEY[:SECRET]@HOST[:PORT][/PATH]/PROJECT
struct Dsn {
  std::string origin;  // without the key, and so fit for logs
  std::string envelope_url;
  std::string public_key;
  std::string authorization;  // the value of X-Sentry-Auth

  // The error does not quote the text.
  static Result<Dsn> parse(std::string_view text);
};

}  // namespace warmroute::sentry
