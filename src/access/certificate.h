#pragma once

#include <memory>

#include "access/settings.h"
#include "api/extension.h"
#include "http/tls.h"

namespace warmroute {

// Keeps the listener's certificate in `tls`, which must outlive the extension. Open connections
// keep the certificate that they began with.
Result<std::unique_ptr<Extension>> open_certificate(const AccessSettings& settings,
                                                    Published<http::TlsContext>& tls);

}  // namespace warmroute
