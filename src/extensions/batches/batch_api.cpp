#include "extensions/batches/batch_api.h"

#include "extensions/batches/batch_routes.h"
#include "extensions/batches/file_routes.h"
#include "extensions/batches/runner.h"

namespace warmroute {
namespace {

class BatchApi : public Extension {
 public:
  BatchApi(const BatchSettings& settings, const ExtensionHost& host, const std::string& engine_key,
           KeyFinder find_key)
      : max_file_bytes_(settings.max_file_bytes),
        find_key_(std::move(find_key)),
        storage_(settings),
        credentials_(engine_key),
        runner_(storage_, credentials_, host, settings.concurrency),
        batch_routes_(storage_, credentials_, [this] { runner_.wake(); }) {}

  Result<> open() { return storage_.open(); }

  void attach(Routes& routes, Proxy& proxy) override {
    batches::add_file_routes(routes, storage_, max_file_bytes_);
    batch_routes_.add_to(routes);
    proxy_ = &proxy;
  }

  Task<> run(Cancellation& stop) override { return runner_.run(*proxy_, find_key_, stop); }
  std::optional<std::string> warning() const override { return runner_.warning(); }
  void write_metrics(MetricsWriter& out) const override { runner_.write_metrics(out); }

 private:
  const size_t max_file_bytes_;
  const KeyFinder find_key_;
  batches::Storage storage_;
  batches::Credentials credentials_;
  batches::Runner runner_;
  batches::BatchRoutes batch_routes_;
  Proxy* proxy_ = nullptr;
};

}  // namespace

Result<std::unique_ptr<Extension>> open_batch_api(const BatchSettings& settings,
                                                  const ExtensionHost& host,
                                                  const std::string& engine_key,
                                                  KeyFinder find_key) {
  auto api = std::make_unique<BatchApi>(settings, host, engine_key, std::move(find_key));
  if (auto opened = api->open(); !opened) return fail(opened.error());
  return api;
}

}  // namespace warmroute
