#include "extensions/tracing/sentry/dsn.h"

#include <fmt/core.h>

#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/base/version.h"

namespace warmroute::sentry {

Result<Dsn> Dsn::parse(std::string_view text) {
  text = trim(text);
  const size_t scheme_end = text.find("://");
  if (scheme_end == text.npos) return fail("it does not start with http:// or https://");
  const std::string scheme(text.substr(0, scheme_end + 3));
  text.remove_prefix(scheme.size());

  const size_t at = text.substr(0, text.find('/')).find('@');
  const std::string_view user = at == text.npos ? "" : text.substr(0, at);
  const std::string_view key = user.substr(0, user.find(':'));
  const std::string_view secret = user.substr(std::min(key.size() + 1, user.size()));
  if (key.empty()) return fail("it has no key before an @");
  if (percent_encode(key) != key || percent_encode(secret) != secret) {
    return fail("its key has a character that no key has");
  }

  const Result<Url> url = Url::parse(scheme + std::string(text.substr(at + 1)));
  if (!url) return fail(url.error());
  std::string_view path = std::string_view(url->target).substr(0, url->target.find('?'));
  if (path.ends_with('/')) path.remove_suffix(1);
  const std::string_view project = path.substr(path.rfind('/') + 1);
  if (project.empty()) return fail("it does not end in a project's id");
  path.remove_suffix(project.size());

  Dsn dsn{.origin = scheme + url->authority, .public_key = std::string(key)};
  dsn.envelope_url = fmt::format("{}{}api/{}/envelope/", dsn.origin, path, project);
  dsn.authorization = fmt::format(
      "Sentry sentry_version=7, sentry_client=warmroute/{}, sentry_key={}", version(), key);
  if (!secret.empty()) dsn.authorization.append(", sentry_secret=").append(secret);
  return dsn;
}

}  // namespace warmroute::sentry
