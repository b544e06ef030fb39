#include "extensions/batches/file_routes.h"

#include <algorithm>

#include "extensions/batches/answers.h"
#include "extensions/batches/objects.h"
#include "extensions/batches/parameters.h"
#include "extensions/batches/upload.h"
#include "lib/base/url.h"
#include "lib/json/json_builder.h"
#include "lib/telemetry/log.h"
#include "proxy/intake.h"

namespace warmroute::batches {
namespace {

constexpr int64_t kPieceBytes = 256 << 10;
// A piece is copied once, by the form's reader or by a socket that is full.
constexpr size_t kTransferBytes = 2 * kPieceBytes;
constexpr std::string_view kSaving = "save file";
constexpr std::string_view kReading = "read file";

// Fills the buffer, unless the body ends first.
Task<http::IoResult<std::string_view>> read_piece(http::Exchange& exchange,
                                                  std::span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    auto piece = co_await exchange.read_body_piece(buffer.subspan(filled));
    if (!piece) co_return piece;
    if (piece->empty()) break;
    filled += piece->size();
  }
  co_return std::string_view(buffer.data(), filled);
}

// Refuses what can be known to fail before the body is sent.
Task<Result<void, ApiError>> admit_upload(const http::RequestHead& head, Storage& storage,
                                          size_t max_file_bytes) {
  if (head.find("content-encoding").value_or("identity") != "identity") {
    ApiError error = openai_error(415, "invalid_request_error", "An upload cannot be compressed.");
    error.headers = {{"Accept-Encoding", "identity"}};
    co_return fail(std::move(error));
  }
  const uint64_t length = head.content_length.value_or(0);
  const uint64_t least_bytes = length - std::min<uint64_t>(length, kMaxFormOverheadBytes);
  if (least_bytes > max_file_bytes) co_return fail(file_too_large(max_file_bytes));
  auto room = co_await storage.with_store(
      [&](Store&) { storage.folder().require_room(static_cast<int64_t>(least_bytes)); });
  if (!room) co_return fail(storage_failed(kSaving, room.error()));
  co_return Result<void, ApiError>();
}

Task<Answer> receive_file(Incoming& incoming, Storage& storage, Upload& upload) {
  MemoryBudget::Charge charge = incoming.exchange.new_charge();
  if (!charge.resize(kTransferBytes)) co_return fail(unreadable(incoming.exchange.out_of_budget()));
  Bytes buffer;
  buffer.reserve(kPieceBytes);
  for (;;) {
    const auto piece = co_await read_piece(incoming.exchange, buffer.spare());
    if (!piece) co_return fail(unreadable(piece.error()));
    if (piece->empty()) break;
    auto fed = co_await storage.with_disk([&] { return upload.feed(*piece); });
    if (!fed) co_return fail(storage_failed(kSaving, fed.error()));
    if (!*fed) co_return fail(fed->error());
  }
  auto finished = co_await storage.with_disk([&] { return upload.finish(); });
  if (!finished) co_return fail(storage_failed(kSaving, finished.error()));
  if (!*finished) co_return fail(finished->error());
  Upload::Received& received = **finished;
  received.file.owner = owner_of(incoming);
  auto added = co_await storage.with_store(
      [&](Store& store) { return store.add_file(received.file, received.lifetime_s); });
  if (!added) co_return fail(storage_failed(kSaving, added.error()));
  upload.keep();
  co_return to_json(*added);
}

Task<> upload_file(Incoming incoming, Storage& storage, size_t max_file_bytes) {
  const http::RequestHead& head = incoming.exchange.head();
  if (auto admitted = co_await admit_upload(head, storage, max_file_bytes); !admitted) {
    co_return co_await send_answer(incoming.exchange, fail(admitted.error()));
  }
  std::optional<Upload> upload(std::in_place, storage.folder(),
                               head.find("content-type").value_or(""), max_file_bytes);
  Answer answer = co_await receive_file(incoming, storage, *upload);
  co_await storage.with_disk([&] { upload.reset(); });
  co_await send_answer(incoming.exchange, std::move(answer));
}

Task<> list_files(Incoming incoming, Storage& storage) {
  const std::string_view query = incoming.exchange.head().query;
  co_await answer_from_store(incoming, storage, "list files", [&](Store& store) {
    return read_page_query(query, {"file-", 10'000, 10'000}).map([&](const PageQuery& page) {
      return to_json(store.list_files(owner_of(incoming),
                                      query_parameter(query, "purpose").value_or(""), page));
    });
  });
}

Result<StoredFile, ApiError> file_of(const Incoming& incoming, Store& store) {
  std::optional<StoredFile> file = store.find_file(owner_of(incoming), incoming.parameter);
  if (!file) return fail(not_found("File", incoming.parameter));
  return std::move(*file);
}

Task<> show_file(Incoming incoming, Storage& storage) {
  co_await answer_from_store(incoming, storage, kReading, [&](Store& store) {
    return file_of(incoming, store).map([](const StoredFile& file) { return to_json(file); });
  });
}

Task<> delete_file(Incoming incoming, Storage& storage) {
  co_await answer_from_store(incoming, storage, "delete file", [&](Store& store) {
    return file_of(incoming, store).map([&](const StoredFile& file) {
      store.delete_file(file);
      return JsonObjectBuilder()
          .set("id", file.id)
          .set("object", "file")
          .set("deleted", true)
          .take();
    });
  });
}

Task<> send_content(http::Exchange& exchange, Storage& storage, const StoredFile& file,
                    const DiskFile& content) {
  MemoryBudget::Charge charge = exchange.new_charge();
  if (!charge.resize(kTransferBytes)) {
    co_return co_await send_answer(exchange, fail(unreadable(exchange.out_of_budget())));
  }
  http::Headers headers;
  headers.add("Content-Type", "application/octet-stream").add("X-Content-Type-Options", "nosniff");
  exchange.start_reply(200, headers, file.bytes);
  const bool wants_content = exchange.head().method != "HEAD";
  for (int64_t sent = 0; wants_content && sent < file.bytes; sent += kPieceBytes) {
    const auto piece = co_await storage.with_disk(
        [&] { return content.read(sent, std::min(kPieceBytes, file.bytes - sent)); });
    if (!piece) log::warning("The download of {} broke off: {}", file.id, piece.error().cause);
    if (!piece || !co_await exchange.write(*piece)) co_return;
  }
  co_await exchange.finish();
}

Task<> download_file(Incoming incoming, Storage& storage) {
  // Opened along with the look-up, so that a delete cannot come between.
  std::optional<DiskFile> content;
  auto found = co_await storage.with_store([&](Store& store) {
    auto file = file_of(incoming, store);
    if (file) content = storage.folder().open_whole(file->disk_name, file->bytes);
    return file;
  });
  if (!found || !*found) {
    co_return co_await send_answer(
        incoming.exchange, fail(found ? found->error() : storage_failed(kReading, found.error())));
  }
  co_await send_content(incoming.exchange, storage, **found, *content);
  // If the file has been deleted meanwhile, closing it frees its blocks, which takes a while.
  co_await storage.with_disk([&] { content.reset(); });
}

}  // namespace

void add_file_routes(Routes& routes, Storage& storage, size_t max_file_bytes) {
  const auto add = [&](std::string_view method, std::string_view path, auto handler) {
    routes.add(method, path, Audience::clients, [&storage, handler](Incoming incoming) {
      return handler(std::move(incoming), storage);
    });
  };
  add("POST", "/v1/files", [max_file_bytes](Incoming incoming, Storage& into) {
    return upload_file(std::move(incoming), into, max_file_bytes);
  });
  add("GET", "/v1/files", list_files);
  add("GET", "/v1/files/{}", show_file);
  add("DELETE", "/v1/files/{}", delete_file);
  add("GET", "/v1/files/{}/content", download_file);
}

}  // namespace warmroute::batches
