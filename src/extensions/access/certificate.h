#pragma once

#include <memory>

#include "extensions/access/settings.h"
#include "lib/net/tls.h"
#include "server/extension.h"

namespace warmroute {

// Keeps the listener's certificate in `tls`, which must outlive the extension. Open connections
// keep the certificate that they began with.
Result<std::unique_ptr<Extension>> open_certificate(const AccessSettings& settings,
                                                    Published<http::TlsContext>& tls);

}  // namespace warmroute
