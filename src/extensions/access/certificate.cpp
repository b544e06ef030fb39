#include "extensions/access/certificate.h"

#include "extensions/access/watched_files.h"

namespace warmroute {
namespace {

class Certificate : public Extension {
 public:
  Certificate(std::vector<std::string> paths, Published<http::TlsContext>& tls)
      : files_(std::move(paths), [&tls](const std::vector<std::string>& pem) {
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

Result<std::unique_ptr<Extension>> open_certificate(const std::string& certificate_path,
                                                    const std::string& key_path,
                                                    std::string_view flags,
                                                    Published<http::TlsContext>& tls) {
  auto certificate = std::make_unique<Certificate>(std::vector{certificate_path, key_path}, tls);
  if (auto loaded = certificate->load(); !loaded) {
    return fail(std::string(flags) + ": " + loaded.error());
  }
  return certificate;
}

}  // namespace warmroute
