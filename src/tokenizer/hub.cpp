#include "tokenizer/hub.h"

#include <fmt/core.h>

#include "lib/base/environment.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/url.h"

namespace warmroute {
namespace {

constexpr int kMaxRedirects = 5;
// Two minutes for a tokenizer's file.
constexpr size_t kSlowestBytesPerSecond = 1 << 20;

bool is_true(std::string_view text) {
  return text == "1" || equals_ignoring_case(text, "true") || equals_ignoring_case(text, "yes") ||
         equals_ignoring_case(text, "on");
}

// The Hub names a file in its own reply, which may be a redirect to plain storage.
void read_names(const curl::Reply& reply, HubFile& file) {
  for (const http::Headers& hop : reply.hops) {
    if (file.commit.empty()) file.commit = hop.find("x-repo-commit").value_or("");
    const bool has_file = &hop == &reply.hops.back() && reply.status == 200;
    std::string_view tag =
        hop.find("x-linked-etag").value_or(has_file ? hop.find("etag").value_or("") : "");
    if (tag.starts_with("W/")) tag.remove_prefix(2);
    if (tag.size() > 2 && tag[0] == '"') tag = tag.substr(1, tag.size() - 2);
    if (file.etag.empty() && is_hub_hash(tag)) file.etag = tag;
  }
}

std::string explain(int status) {
  bool refused = status == 401 || status == 403;
  return fmt::format("status {}{}", status,
                     refused ? " (a private or gated model needs HF_TOKEN)" : "");
}

std::string cannot_download(std::string_view name, std::string_view id, std::string_view cause) {
  return fmt::format("cannot download {} of {}: {}", name, id, cause);
}

}  // namespace

Hub Hub::from_environment() {
  std::string caches =
      environment_variable("XDG_CACHE_HOME", environment_variable("HOME") + "/.cache");
  std::string home = environment_variable("HF_HOME", caches + "/huggingface");
  std::string saved_token =
      read_file(environment_variable("HF_TOKEN_PATH", home + "/token")).value_or("");
  Hub hub{
      .endpoint = environment_variable("HF_ENDPOINT", "https://huggingface.co"),
      .cache_folder = environment_variable(
          "HF_HUB_CACHE", environment_variable("HUGGINGFACE_HUB_CACHE", home + "/hub")),
      .token = std::string(trim(environment_variable(
          "HF_TOKEN", environment_variable("HUGGING_FACE_HUB_TOKEN", saved_token)))),
      .offline = is_true(
          environment_variable("HF_HUB_OFFLINE", environment_variable("TRANSFORMERS_OFFLINE"))),
  };
  while (hub.endpoint.ends_with('/')) hub.endpoint.pop_back();
  return hub;
}

Task<Result<HubFile>> Hub::download_file(std::string id, std::string revision, std::string name,
                                         size_t max_bytes, curl::Client& client,
                                         Cancellation& cancellation) const {
  if (!Url::parse(endpoint)) {
    co_return fail(cannot_download(name, id, "HF_ENDPOINT is not an http or https URL"));
  }
  curl::Request request{.url = fmt::format("{}/{}/resolve/{}/{}", endpoint, id, revision, name),
                        .timeout = std::chrono::seconds(max_bytes / kSlowestBytesPerSecond),
                        .max_reply_bytes = max_bytes,
                        .max_redirects = kMaxRedirects};
  request.headers.add_bearer(token);
  auto reply = co_await client.fetch(request, cancellation);
  if (!reply || (reply->status != 200 && reply->status != 404))
    co_return fail(cannot_download(name, id, reply ? explain(reply->status) : reply.error()));
  HubFile file;
  read_names(*reply, file);
  if (reply->status == 200) file.content = std::move(reply->body);
  if (reply->status == 200 && file.commit.empty()) {
    // Some mirrors name a file only in reply to HEAD, which is how Hugging Face's clients ask.
    request.method = curl::Method::head;
    request.max_redirects = 0;
    if (const auto named = co_await client.fetch(request, cancellation)) read_names(*named, file);
  }
  if (!is_hub_hash(file.commit)) file.commit = is_hub_hash(revision) ? revision : "";
  co_return file;
}

Task<Result<std::vector<HubFile>>> Hub::download(std::string id, std::string revision,
                                                 Cancellation& cancellation) const {
  curl::Client client;
  std::vector<HubFile> files;
  for (const auto& [name, content] : kTokenizerFileNames) {
    auto file = co_await download_file(id, revision, std::string(name), kMaxTokenizerFileBytes,
                                       client, cancellation);
    if (!file) co_return fail(std::move(file.error()));
    if (files.empty() && file->content.empty())
      co_return fail(cannot_download(name, id, explain(404)));
    // The other files come from the same commit, even if the branch moves meanwhile.
    if (files.empty() && !file->commit.empty()) revision = file->commit;
    if (!files.empty()) file->commit = files.front().commit;
    files.push_back(std::move(*file));
  }
  co_return files;
}

}  // namespace warmroute
