#include "extensions/batches/batch_routes.h"

#include <fmt/core.h>

#include "extensions/batches/answers.h"
#include "extensions/batches/objects.h"
#include "extensions/batches/parameters.h"
#include "proxy/intake.h"

namespace warmroute::batches {
namespace {

constexpr int64_t kMaxUnfinishedPerOwner = 1000;
constexpr std::string_view kProcessing = "process batch request";

Task<Result<BatchRequest, ApiError>> receive_batch_request(http::Exchange& exchange) {
  const auto body = co_await exchange.read_body();
  if (!body) co_return fail(unreadable(body.error()));
  if (body->size() > kMaxBatchRequestBytes) {
    co_return fail(unreadable({http::Fault::too_large, "the body is larger than 64 KiB"}));
  }
  co_return read_batch_request(body->view());
}

}  // namespace

void BatchRoutes::add_to(Routes& routes) {
  const auto add = [&](std::string_view method, std::string_view path, auto handler) {
    routes.add(method, path, Audience::clients, std::bind_front(handler, this));
  };
  add("POST", "/v1/batches", &BatchRoutes::create);
  add("GET", "/v1/batches", &BatchRoutes::list);
  add("GET", "/v1/batches/{}", &BatchRoutes::show);
  add("POST", "/v1/batches/{}/cancel", &BatchRoutes::cancel);
  add("DELETE", "/v1/batches/{}", &BatchRoutes::cancel);  // the Python router's way
}

Task<> BatchRoutes::create(Incoming incoming) {
  auto request = co_await receive_batch_request(incoming.exchange);
  if (!request) co_return co_await send_answer(incoming.exchange, fail(request.error()));
  Batch& batch = request->batch;
  batch.owner = owner_of(incoming);
  const http::RequestHead& head = incoming.exchange.head();
  co_await answer_from_store(incoming, storage_, kProcessing, [&](Store& store) -> Answer {
    const std::optional<StoredFile> input = store.find_file(batch.owner, batch.input_file_id);
    if (!input) return fail(not_found("File", batch.input_file_id));
    if (store.count_unfinished(batch.owner) >= kMaxUnfinishedPerOwner) {
      ApiError error = openai_error(
          429, "rate_limit_error",
          fmt::format("{} batches are unfinished, which is the most.", kMaxUnfinishedPerOwner));
      // Client libraries would try again within seconds.
      error.headers = {{"X-Should-Retry", "false"}};
      return fail(std::move(error));
    }
    // A batch without its input would hold up its owner's others until its window ends.
    storage_.folder().open_whole(input->disk_name, input->bytes);
    batch.input_disk_name = input->disk_name;
    if (!incoming.key) batch.credentials_digest = Credentials::digest_for(batch, head);
    const Batch added = store.add_batch(batch, request->window_s);
    credentials_.offer(added, head);
    on_change_();
    return to_json(added);
  });
}

Task<> BatchRoutes::list(Incoming incoming) {
  co_await answer_from_store(incoming, storage_, "list batches", [&](Store& store) {
    return read_page_query(incoming.exchange.head().query, {"batch_", 20, 100})
        .map([&](const PageQuery& page) {
          return to_json(store.list_batches(owner_of(incoming), page));
        });
  });
}

Task<> BatchRoutes::show(Incoming incoming) {
  co_await answer_from_store(incoming, storage_, kProcessing, [&](Store& store) -> Answer {
    const std::optional<Batch> batch = store.find_batch(owner_of(incoming), incoming.parameter);
    if (!batch) return fail(not_found("Batch", incoming.parameter));
    credentials_.offer(*batch, incoming.exchange.head());
    return to_json(*batch);
  });
}

Task<> BatchRoutes::cancel(Incoming incoming) {
  co_await answer_from_store(incoming, storage_, kProcessing, [&](Store& store) -> Answer {
    const std::optional<Batch> found = store.find_batch(owner_of(incoming), incoming.parameter);
    if (!found) return fail(not_found("Batch", incoming.parameter));
    const Batch batch = store.cancel(*found);
    if (batch.cancelling_at == 0) {
      return fail(bad_request(
          fmt::format("Cannot cancel a batch with status '{}'.", name_of(batch.status))));
    }
    on_change_();
    return to_json(batch);
  });
}

}  // namespace warmroute::batches
