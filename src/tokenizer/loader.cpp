#include "tokenizer/loader.h"

#include <fmt/core.h>
#include <unistd.h>
#include <algorithm>

#include "lib/base/file.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

constexpr size_t kMaxDownloads = 4;
constexpr const char* kInterrupted = "loading was interrupted";

// In these models each token attends to those after it too, so no prefix can be cached.
bool is_encoder(const TokenizerFiles& files) {
  constexpr std::string_view kEncoders[] = {"bert",       "camembert", "deberta-v2",
                                            "distilbert", "mpnet",     "modernbert",
                                            "nomic_bert", "roberta",   "xlm-roberta"};
  const auto config = JsonView::parse(files.model_config);
  return config && std::ranges::any_of(kEncoders, [&](std::string_view type) {
           return (*config)["model_type"].equals(type);
         });
}

}  // namespace

struct TokenizerLoader::Found {
  Result<TokenizerFiles> files;
  std::string_view source = "folder";
  std::string place;
  // Set if the files are not on disk but may be on the Hub.
  std::string hub_id;
  std::string revision;
  Hub hub;
};

TokenizerLoader::TokenizerLoader(TurnCache cache, const TokenizerSettings& settings,
                                 bool skips_encoders)
    : vocabularies_(std::make_shared<Vocabularies>(std::move(cache), settings.max_loaded_bytes)),
      skips_encoders_(skips_encoders),
      max_loaded_(settings.max_loaded),
      workers_("tokenizer-load", 2, 4096) {}

TokenizerLoader::Found TokenizerLoader::search_disk(const std::string& source) {
  Found found{.files = read_tokenizer_files(source), .place = source};
  auto hub_id = hub_id_of(source);
  if (found.files || !hub_id || access(source.c_str(), F_OK) == 0) return found;

  found.hub = Hub::from_environment();
  HubCache cache(found.hub.cache_folder, *hub_id);
  // An engine may share this cache, so stay at the commit whose weights it holds.
  std::string commit = cache.commit();
  if (!commit.empty()) {
    found.source = "cache";
    found.place = cache.snapshot_folder(commit);
    found.files = read_tokenizer_files(found.place);
    if (found.files) return found;
  }
  if (found.hub.offline) {
    found.files = fail(
        fmt::format("{} is not in {}, and HF_HUB_OFFLINE is set", *hub_id, found.hub.cache_folder));
  } else {
    found.hub_id = *hub_id;
    found.revision = commit.empty() ? "main" : commit;
  }
  return found;
}

Task<Result<>> TokenizerLoader::download(Found& found, Cancellation& cancellation) {
  while (downloads_ >= kMaxDownloads) {
    if (!co_await sleep_for(std::chrono::milliseconds(200), &cancellation))
      co_return fail(kInterrupted);
  }
  ++downloads_;
  auto fetched = co_await found.hub.download(found.hub_id, found.revision, cancellation);
  --downloads_;
  if (!fetched) co_return fail(std::move(fetched.error()));

  auto store = [cache = HubCache(found.hub.cache_folder, found.hub_id),
                all = std::move(*fetched)]() mutable {
    TokenizerFiles files;
    Result<> kept;
    // tokenizer.json goes last, because a reader that finds it assumes that the rest is there.
    for (size_t index = all.size(); index-- > 0;) {
      const auto [name, content] = kTokenizerFileNames[index];
      if (kept && !all[index].content.empty()) kept = cache.store(name, all[index]);
      files.*content = std::move(all[index].content);
    }
    if (!kept) log::warning("Cannot keep a tokenizer in the Hugging Face cache: {}", kept.error());
    return files;
  };
  auto files = co_await workers_.run(std::move(store), kNever, &cancellation);
  if (!files) co_return fail(kInterrupted);
  found.files = std::move(*files);
  found.source = "hub";
  found.place = found.hub_id;
  co_return Result<>();
}

Task<Result<TokenizerLoader::Found>> TokenizerLoader::find(
    std::string source, const std::function<void()>& before_download, Cancellation& cancellation) {
  auto found =
      co_await workers_.run([source] { return search_disk(source); }, kNever, &cancellation);
  if (!found) co_return fail(kInterrupted);
  if (!found->hub_id.empty()) {
    before_download();
    if (auto done = co_await download(*found, cancellation); !done) co_return fail(done.error());
  }
  if (!found->files) co_return fail(found->files.error());
  co_return std::move(*found);
}

Task<Result<LoadedTokenizer>> TokenizerLoader::parse(Found found, std::string template_file,
                                                     Cancellation& cancellation) {
  if (skips_encoders_ && is_encoder(*found.files))
    co_return LoadedTokenizer{.source = "none", .place = found.place};
  if (is_full()) co_return fail(full_message());
  auto job = [found = std::move(found), template_file, vocabularies = vocabularies_,
              place = places_]() mutable -> Result<LoadedTokenizer> {
    auto held = std::move(place);
    auto forced = template_file.empty() ? std::string() : read_file(template_file);
    if (!forced) return fail(forced.error());
    auto loaded = vocabularies->load(*found.files, *forced);
    if (!loaded)
      return fail(fmt::format("cannot use the tokenizer in {}: {}", found.place, loaded.error()));
    auto owner = std::make_shared<std::pair<decltype(held), std::shared_ptr<const LocalTokenizer>>>(
        held, *loaded);
    return LoadedTokenizer{{owner, loaded->get()}, found.source, found.place};
  };
  auto result = co_await workers_.run(std::move(job), kNever, &cancellation);
  co_return result.value_or(fail(kInterrupted));
}

Task<Result<LoadedTokenizer>> TokenizerLoader::load(TokenizerRecipe recipe,
                                                    std::function<void()> before_download,
                                                    Cancellation& cancellation) {
  if (!kHasLocalTokenizers) co_return fail(kNoLocalTokenizers);
  if (is_full()) co_return fail(full_message());
  std::string causes;
  for (const std::string& source : recipe.sources) {
    auto found = co_await find(source, before_download, cancellation);
    Result<LoadedTokenizer> loaded = fail(found ? "" : found.error());
    if (found) loaded = co_await parse(std::move(*found), recipe.template_file, cancellation);
    if (loaded) {
      loaded->passed_over = std::move(causes);
      co_return loaded;
    }
    causes += (causes.empty() ? "" : "; ") + loaded.error();
  }
  co_return fail(std::move(causes));
}

void TokenizerLoader::discard(std::shared_ptr<const void> garbage) {
  workers_.submit([garbage = std::move(garbage)]() mutable { garbage.reset(); });
}

std::string TokenizerLoader::full_message() const {
  return fmt::format("--max-tokenizers allows only {}", max_loaded_);
}

}  // namespace warmroute
