#pragma once

#include <functional>

#include "extensions/batches/credentials.h"
#include "extensions/batches/storage.h"
#include "server/routes.h"

namespace warmroute::batches {

class BatchRoutes {
 public:
  // `on_change` is called, on any thread, when a batch has been created or cancelled.
  BatchRoutes(Storage& storage, Credentials& credentials, std::function<void()> on_change)
      : storage_(storage), credentials_(credentials), on_change_(std::move(on_change)) {}

  void add_to(Routes& routes);

 private:
  Task<> create(Incoming incoming);
  Task<> list(Incoming incoming);
  Task<> show(Incoming incoming);
  Task<> cancel(Incoming incoming);

  Storage& storage_;
  Credentials& credentials_;
  const std::function<void()> on_change_;
};

}  // namespace warmroute::batches
