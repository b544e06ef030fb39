#include "extensions/access/certificate.h"

#include "extensions/access/watched_files.h"

namespace warmroute {
namespace {

class Certificate : public Extension {
 public:
  Certificate(const AccessSettings& settings, Published<http::TlsContext>& tls)
      : files_({settings.certificate_path, settings.private_key_path},
               [&tls](const std::vector<std::string>& pem) {
                 return http::TlsContext::for_server({.certificate_pem = pem[0], .key_pem = pem[1]})
                     .map([&](auto context) { tls.set(std::move(context)); });
               }) {}

  Result<> load() { return files_.load(); }
  Task<> run(Cancellation& stop) override { return files_.run(stop); }
  std::optional<std::string> warning() const override { return files_.warning(); }

 private:
  WatchedFiles files_;
};

}  // namespace

Result<std::unique_ptr<Extension>> open_certificate(const AccessSettings& settings,
                                                    Published<http::TlsContext>& tls) {
  auto certificate = std::make_unique<Certificate>(settings, tls);
  if (auto loaded = certificate->load(); !loaded) {
    return fail("--tls-cert-file and --tls-key-file: " + loaded.error());
  }
  return certificate;
}

}  // namespace warmroute
