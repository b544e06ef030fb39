#include "app/engine_tls.h"

#include "lib/base/file.h"

namespace warmroute {

Result<SharedTls> engine_tls(const Settings& settings) {
  if (settings.engine_ca_file.empty()) return nullptr;
  return read_file(settings.engine_ca_file)
      .and_then([](std::string pem) { return http::TlsContext::for_client({std::move(pem)}); })
      .map_error([](const std::string& cause) { return "--engine-ca-file: " + cause; });
}

}  // namespace warmroute
