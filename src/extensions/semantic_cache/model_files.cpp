#include "extensions/semantic_cache/model_files.h"

#include <fmt/core.h>

#include <filesystem>

#include "lib/base/file.h"
#include "lib/http/curl/client.h"
#include "lib/telemetry/log.h"
#include "tokenizer/hub.h"

namespace warmroute::semantic {
namespace {

constexpr size_t kMaxWeightsBytes = size_t{2} << 30;  // as large as an ONNX file can be
constexpr const char* kWeightsFile = "onnx/model.onnx";

// Some mirrors of the Hub carry the default model's ONNX export only as transformers.js has it.
constexpr const char* kDefaultModel = "sentence-transformers/all-MiniLM-L6-v2";
constexpr const char* kExportedModel = "Xenova/all-MiniLM-L6-v2";
constexpr const char* kExportedCommit = "751bff37182d3f1213fa05d7196b954e230abad9";

// A model's folder, or its repository on the Hub.
struct Repository {
  std::string folder;
  Hub hub;
  std::string id;
  std::string commit;  // empty until the cache or the Hub has named it

  HubCache cache() const { return {hub.cache_folder, id}; }

  // Blocks. Nothing if only the Hub can tell.
  std::optional<Result<std::string>> read_from_disk(const std::string& name, size_t most) const {
    const std::string path = (id.empty() ? folder : cache().snapshot_folder(commit)) + "/" + name;
    std::error_code ignored;
    if (std::filesystem::exists(path, ignored)) return read_file(path, most);
    if (id.empty() || hub.offline || cache().is_noted_missing(commit, name)) return std::string();
    return std::nullopt;
  }

  std::string lack_of(std::string_view name) const {
    if (id.empty() || !hub.offline)
      return fmt::format("{} has no {}", id.empty() ? folder : id, name);
    return fmt::format("{} of {} is not in {}, and HF_HUB_OFFLINE is set", name, id,
                       hub.cache_folder);
  }
};

// Blocks.
Result<Repository> find_repository(const std::string& model) {
  std::error_code ignored;
  if (std::filesystem::is_directory(model, ignored)) return Repository{.folder = model};
  const std::string id = hub_id_for(model);
  if (hub_id_of(id) != id) return fail("it is neither a folder nor a Hub id");
  Repository repository{.hub = Hub::from_environment(), .id = id};
  repository.commit = repository.cache().commit();
  return repository;
}

struct FileGatherer {
  Task<Result<>> read(Repository& from, std::string name, std::string& content) {
    const size_t most = name == kWeightsFile ? kMaxWeightsBytes : kMaxTokenizerFileBytes;
    auto on_disk = co_await workers.run([&] { return from.read_from_disk(name, most); });
    if (!on_disk) co_return fail("the workers are busy");
    if (*on_disk)
      co_return std::move(**on_disk).map([&](std::string text) { content = std::move(text); });

    if (name == kWeightsFile) log::info("Downloading {} of {}", name, from.id);
    auto file = co_await from.hub.download_file(from.id, from.commit.empty() ? "main" : from.commit,
                                                name, most, client, stop);
    if (!file) co_return fail(std::move(file.error()));
    if (from.commit.empty()) from.commit = file->commit;
    const auto kept = co_await workers.run([&] { return from.cache().store(name, *file); });
    if (kept && !*kept)
      log::warning("Cannot keep {} in the Hugging Face cache: {}", name, kept->error());
    content = std::move(file->content);
    co_return Result<>();
  }

  WorkerPool& workers;
  Cancellation& stop;
  curl::Client client;
};

}  // namespace

std::string hub_id_for(const std::string& model) {
  return model.find('/') == std::string::npos ? "sentence-transformers/" + model : model;
}

Task<Result<ModelFiles>> gather_model_files(std::string model, WorkerPool& workers,
                                            Cancellation& stop) {
  auto found = co_await workers.run([&] { return find_repository(model); });
  if (!found || !*found) co_return fail(found ? found->error() : "the workers are busy");
  Repository& repository = **found;
  FileGatherer gatherer{workers, stop};
  ModelFiles files;
  // tokenizer.json follows its configs, because a reader that finds it assumes that they are
  // cached.
  const std::pair<const char*, std::string&> wanted[] = {
      {"config.json", files.tokenizer.model_config},
      {"tokenizer_config.json", files.tokenizer.config},
      {"tokenizer.json", files.tokenizer.tokenizer},
      {"modules.json", files.modules},
      {"sentence_bert_config.json", files.encoder_config},
      {"1_Pooling/config.json", files.pooling_config},
      {kWeightsFile, files.weights},
  };
  for (const auto& [name, content] : wanted) {
    if (auto read = co_await gatherer.read(repository, name, content); !read)
      co_return fail(read.error());
  }
  if (files.tokenizer.tokenizer.empty()) co_return fail(repository.lack_of("tokenizer.json"));
  if (files.weights.empty() && repository.id == kDefaultModel) {
    Repository exported{.hub = repository.hub, .id = kExportedModel, .commit = kExportedCommit};
    if (auto read = co_await gatherer.read(exported, kWeightsFile, files.weights); !read)
      co_return fail(read.error());
  }
  if (files.weights.empty()) co_return fail(repository.lack_of(kWeightsFile));
  co_return files;
}

}  // namespace warmroute::semantic
