#include "tokenizer/hub.h"

#include <fmt/core.h>

#include "lib/base/environment.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/base/version.h"
#include "lib/http/client.h"

namespace warmroute {
namespace {

constexpr int kMaxRedirects = 5;
// Two minutes for a tokenizer's file.
constexpr size_t kSlowestBytesPerSecond = 1 << 20;

bool is_true(std::string_view text) {
  return text == "1" || equals_ignoring_case(text, "true") || equals_ignoring_case(text, "yes") ||
         equals_ignoring_case(text, "on");
}

bool is_same_origin(const Url& a, const Url& b) {
  return a.tls == b.tls && a.port == b.port && equals_ignoring_case(a.host, b.host);
}

std::string resolve(const Url& from, std::string_view location) {
  std::string scheme = from.tls ? "https:" : "http:";
  if (location.starts_with("//")) return scheme.append(location);
  if (location.starts_with('/')) return scheme.append("//").append(from.authority).append(location);
  return std::string(location);
}

struct HubReply : HubFile {
  int status = 0;

  // The Hub names a file in its own reply, which may be a redirect to plain storage.
  void read_names(const http::ResponseHead& head) {
    if (commit.empty()) commit = head.find("x-repo-commit").value_or("");
    std::string_view own = head.status == 200 ? head.find("etag").value_or("") : "";
    std::string_view tag = head.find("x-linked-etag").value_or(own);
    if (tag.starts_with("W/")) tag.remove_prefix(2);
    if (tag.size() > 2 && tag[0] == '"') tag = tag.substr(1, tag.size() - 2);
    if (etag.empty() && is_hub_hash(tag)) etag = tag;
  }
};

http::Fetch request_for(const Hub& hub, std::string url, bool with_token, size_t max_bytes,
                        Cancellation& cancellation) {
  http::Fetch request{.url = std::move(url),
                      .timeout = std::chrono::seconds(max_bytes / kSlowestBytesPerSecond),
                      .max_reply_bytes = max_bytes,
                      .cancellation = &cancellation};
  request.headers.add("User-Agent", fmt::format("warmroute/{}", version()));
  if (with_token) request.headers.add_bearer(hub.token);
  return request;
}

// A redirect's URL holds a signature, so no error quotes one.
Task<Result<HubReply>> fetch_file(const Hub& hub, std::string url, size_t max_bytes,
                                  http::Client& client, Cancellation& cancellation) {
  auto home = Url::parse(hub.endpoint);
  if (!home) co_return fail("HF_ENDPOINT is not an http or https URL");
  HubReply file;
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    auto address = Url::parse(url);
    if (!address || (home->tls && !address->tls))
      co_return fail("a redirect is not safe to follow");
    auto reply = co_await client.fetch(
        request_for(hub, url, is_same_origin(*home, *address), max_bytes, cancellation));
    if (!reply) co_return fail(reply.error().cause);
    file.read_names(reply->head);
    file.status = reply->head.status;
    auto location = reply->head.find("location");
    if (file.status / 100 != 3 || !location) {
      if (file.status == 200) file.content = std::move(reply->body);
      co_return file;
    }
    url = resolve(*address, *location);
  }
  co_return fail("too many redirects");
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
                                         size_t max_bytes, http::Client& client,
                                         Cancellation& cancellation) const {
  std::string url = fmt::format("{}/{}/resolve/{}/{}", endpoint, id, revision, name);
  auto file = co_await fetch_file(*this, url, max_bytes, client, cancellation);
  if (!file || (file->status != 200 && file->status != 404))
    co_return fail(cannot_download(name, id, file ? explain(file->status) : file.error()));
  if (file->status == 200 && file->commit.empty()) {
    // Some mirrors name a file only in reply to HEAD, which is how Hugging Face's clients ask.
    http::Fetch request = request_for(*this, url, true, kMaxTokenizerFileBytes, cancellation);
    request.method = "HEAD";
    if (auto reply = co_await client.open(std::move(request))) file->read_names(reply->head());
  }
  if (!is_hub_hash(file->commit)) file->commit = is_hub_hash(revision) ? revision : "";
  co_return std::move(*file);
}

Task<Result<std::vector<HubFile>>> Hub::download(std::string id, std::string revision,
                                                 http::Client& client,
                                                 Cancellation& cancellation) const {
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
