#include "extensions/providers/providers.h"

#include <algorithm>
#include <set>

#include "extensions/providers/providers_file.h"
#include "lib/async/task_group.h"
#include "lib/base/text.h"
#include "lib/net/outbound_proxy.h"
#include "lib/telemetry/log.h"
#include "proxy/routing.h"

namespace warmroute {
namespace {

// Start-up waits for the lists, and the chart's start-up probe for about 15 s.
constexpr Duration kListTimeout = std::chrono::seconds(5);

Task<> drop_unlisted_models(http::Client& client, Provider& provider, Cancellation& stop) {
  auto reply = co_await client.fetch({.url = provider.base_url + "/v1/models",
                                      .headers = provider.headers,
                                      .timeout = std::min(provider.timeout, kListTimeout),
                                      .tls = provider.tls,
                                      .cancellation = &stop,
                                      .proxy = provider.origin.proxy});
  if (!reply || reply->head.status != 200) {
    log::warning("Provider {} gave no list of models ({}), so all of its models are kept",
                 provider.name,
                 reply ? "status " + std::to_string(reply->head.status) : reply.error().cause);
    co_return;
  }
  std::set<std::string> listed;
  for (JsonValue card : JsonValue(trim(reply->body))["data"].elements()) {
    if (auto id = card["id"].string()) listed.insert(std::move(*id));
  }
  if (listed.empty()) co_return;
  std::erase_if(provider.models, [&](const Provider::Model& model) {
    if (listed.contains(model.id)) return false;
    log::warning("Provider {} does not list the model {}, so it is dropped", provider.name,
                 model.id);
    return true;
  });
}

class Providers final : public Extension {
 public:
  Providers(std::vector<Provider> providers, const ExtensionHost& host)
      : providers_(std::move(providers)), host_(host) {}

  Task<Result<>> prepare(Cancellation& stop) override {
    TaskGroup lists;
    for (Provider& provider : providers_) {
      lists.spawn(drop_unlisted_models(host_.control_client, provider, stop));
    }
    co_await lists.join();
    for (Provider& provider : providers_) host_.routing.add_provider(std::move(provider));
    co_return Result<>();
  }

 private:
  std::vector<Provider> providers_;
  const ExtensionHost& host_;
};

}  // namespace

Result<std::unique_ptr<Extension>> open_providers(const ProviderSettings& settings,
                                                  const ExtensionHost& host) {
  auto providers = read_providers_file(settings.config_path);
  if (!providers) return fail(providers.error());
  // The system's roots, whatever --engine-ca-file says.
  const auto& tls = http::TlsContext::system_roots();
  if (!tls) return fail(tls.error());
  for (Provider& provider : *providers) {
    provider.tls = *tls;
    if (const auto& proxy = provider.origin.proxy) {
      log::info("Provider {} is reached through the proxy {}", provider.name, proxy->address());
    }
  }
  return std::make_unique<Providers>(std::move(*providers), host);
}

}  // namespace warmroute
