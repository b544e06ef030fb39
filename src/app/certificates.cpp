#include "app/certificates.h"

#include "extensions/access/certificate.h"

namespace warmroute {

Result<std::vector<std::unique_ptr<Extension>>> Certificates::open(const Settings& settings) {
  std::vector<std::unique_ptr<Extension>> keepers;
  auto keep = [&](std::unique_ptr<Extension> keeper) { keepers.push_back(std::move(keeper)); };
  Result<> opened;
  if (const AccessSettings& access = settings.access; !access.certificate_path.empty()) {
    opened = open_certificate(access.certificate_path, access.private_key_path,
                              "--tls-cert-file and --tls-key-file", http)
                 .map(keep);
  }
  if (const PickerSettings& picker = settings.picker;
      opened && picker.grpc_port && picker.uses_tls) {
    const std::string& folder = picker.certificate_folder;
    opened =
        folder.empty()
            ? http::TlsContext::self_signed().map([&](auto made) { grpc.set(std::move(made)); })
            : open_certificate(folder + "/tls.crt", folder + "/tls.key", "--cert-path", grpc)
                  .map(keep);
  }
  if (!opened) return fail(opened.error());
  return keepers;
}

}  // namespace warmroute
