#include "extensions/providers/providers.h"

#include <algorithm>
#include <set>

#include "extensions/providers/provider_call.h"
#include "extensions/providers/providers_file.h"
#include "lib/async/task_group.h"
#include "lib/base/string_map.h"
#include "lib/base/text.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

// Start-up waits for the lists, and the chart's start-up probe for about 15 s.
constexpr Duration kListTimeout = std::chrono::seconds(5);

Task<> drop_unlisted_models(http::Client& client, ProviderLink& link, Cancellation& stop) {
  Provider& provider = link.provider;
  auto reply = co_await client.fetch({.url = provider.base_url + "/v1/models",
                                      .headers = provider.headers,
                                      .timeout = std::min(provider.timeout, kListTimeout),
                                      .tls = link.tls,
                                      .cancellation = &stop});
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

class Providers final : public Extension, public Filter {
 public:
  Providers(std::vector<ProviderLink> links, const ExtensionHost& host)
      : links_(std::move(links)), host_(host) {}

  void attach(Routes& /*routes*/, Proxy& proxy) override {
    proxy_ = &proxy;
    proxy.add_filter(*this);
  }

  std::vector<OutsideModel> models() const override { return listing_; }

  Task<Result<>> prepare(Cancellation& stop) override {
    TaskGroup lists;
    for (ProviderLink& link : links_) {
      lists.spawn(drop_unlisted_models(host_.control_client, link, stop));
    }
    co_await lists.join();
    for (const ProviderLink& link : links_) {
      for (const Provider::Model& model : link.provider.models) {
        add_model(link, model);
      }
    }
    co_return Result<>();
  }

  Task<> handle(Call& call, const Rest& rest) override {
    auto found = targets_.find(call.model);
    if (found == targets_.end()) return rest(call);
    const Target& target = found->second;
    call.model_traffic = target.traffic;
    call.placement_reason = "provider";
    target.traffic->incoming.add();
    return call_provider(call, *target.link);
  }

 private:
  struct Target {
    const ProviderLink* link;
    std::shared_ptr<ModelTraffic> traffic;
  };

  void add_model(const ProviderLink& link, const Provider::Model& model) {
    const auto now = static_cast<int64_t>(unix_seconds());
    targets_.emplace(model.id, Target{&link, host_.traffic.of_model(model.id)});
    listing_.push_back({model.id, link.provider.name, now, model.id});
    for (const std::string& alias : model.aliases) {
      proxy_->add_outside_alias(alias, model.id);
      listing_.push_back({alias, link.provider.name, now, model.id});
    }
  }

  // These do not change once serving has begun.
  std::vector<ProviderLink> links_;
  StringMap<Target> targets_;
  std::vector<OutsideModel> listing_;
  const ExtensionHost& host_;
  Proxy* proxy_ = nullptr;
};

}  // namespace

Result<std::unique_ptr<Extension>> open_providers(const ProviderSettings& settings,
                                                  const ExtensionHost& host) {
  auto providers = read_providers_file(settings.config_path);
  if (!providers) return fail(providers.error());
  // The system's roots, whatever --engine-ca-file says.
  const auto& tls = http::TlsContext::system_roots();
  if (!tls) return fail(tls.error());
  std::vector<ProviderLink> links;
  links.reserve(providers->size());
  for (Provider& provider : *providers) {
    auto traffic = host.traffic.of_provider(provider.name);
    links.push_back({std::move(provider), *tls, std::move(traffic)});
  }
  return std::make_unique<Providers>(std::move(links), host);
}

}  // namespace warmroute
