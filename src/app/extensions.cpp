#include "app/extensions.h"

#include "access/certificate.h"
#include "access/client_keys.h"
#include "access/cors.h"

namespace warmroute {

Result<Extensions> open_extensions(const Settings& settings, const ExtensionHost& host) {
  using Opened = Result<std::unique_ptr<Extension>>;
  const AccessSettings& access = settings.access;
  const struct {
    bool is_on;
    std::function<Opened()> open;
  } table[] = {
      {!access.certificate_path.empty(),
       [&] { return open_certificate(access, host.commons.tls); }},
      {!access.cors_origins.empty(), [&] { return make_cors(access.cors_origins); }},
      {!access.keys_path.empty(), [&] { return open_client_keys(access.keys_path); }},
  };
  Extensions extensions;
  for (const auto& [is_on, open] : table) {
    if (!is_on) continue;
    Opened opened = open();
    if (!opened) return fail(opened.error());
    extensions.push_back(std::move(*opened));
  }
  return extensions;
}

}  // namespace warmroute
