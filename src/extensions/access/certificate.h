#pragma once

#include <memory>

#include "lib/net/tls.h"
#include "server/extension.h"

namespace warmroute {

// Keeps a listener's certificate in `tls`, which must outlive the extension. Open connections
// keep the certificate that they began with. An error names `flags`.
Result<std::unique_ptr<Extension>> open_certificate(const std::string& certificate_path,
                                                    const std::string& key_path,
                                                    std::string_view flags,
                                                    Published<http::TlsContext>& tls);

}  // namespace warmroute
