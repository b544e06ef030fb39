#include "engines/health_probe.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/json/json_builder.h"

namespace warmroute {
namespace {

struct Probe {
  std::string_view type;
  std::string_view path;
  std::string_view body;  // without "model"; empty for an audio upload
};

constexpr std::string_view kHello =
    R"({"messages":[{"role":"user","content":"Hello"}],"temperature":0.0,"max_tokens":3})";

// The picture is 2 by 2 white pixels.
constexpr std::string_view kPicture =
    R"({"messages":[{"role":"user","content":[{"type":"text","text":"Name the colour."},)"
    R"({"type":"image_url","image_url":{"url":"data:image/png;base64,)"
    "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAADklEQVR42mP4"
    R"(DwYMEAoAU7oL9YXEbhEAAAAASUVORK5CYII="}}]}],"max_tokens":3})";

constexpr Probe kProbes[] = {
    {"chat", "/v1/chat/completions", kHello},
    {"completion", "/v1/completions", R"({"prompt":"Hello","max_tokens":3})"},
    {"embeddings", "/v1/embeddings", R"({"input":"Hello"})"},
    {"rerank", "/v1/rerank", R"({"query":"Hello","documents":["Test"]})"},
    {"score", "/v1/score", R"({"encoding_format":"float","text_1":"Test","text_2":"Test2"})"},
    {"transcription", "/v1/audio/transcriptions", ""},
    {"vision", "/v1/chat/completions", kPicture},
    {"messages", "/v1/messages", kHello},
};

constexpr std::string_view kBoundary = "warmroute-health-check-7f3a9c";

// A tenth of a second, 16-bit mono.
std::string silent_wav() {
  constexpr uint32_t kSamplesPerSecond = 16000;
  constexpr uint32_t kSampleBytes = 2;
  constexpr uint32_t kDataBytes = kSamplesPerSecond / 10 * kSampleBytes;
  auto little_endian = [](uint32_t number, int size) {
    std::string bytes;
    for (int i = 0; i < size; ++i) bytes += static_cast<char>(number >> (8 * i));
    return bytes;
  };
  auto chunk = [&](const std::string& id, const std::string& content) {
    return id + little_endian(content.size(), 4) + content;
  };
  std::string pcm_one_channel = little_endian(1, 2) + little_endian(1, 2);
  std::string format = pcm_one_channel + little_endian(kSamplesPerSecond, 4) +
                       little_endian(kSamplesPerSecond * kSampleBytes, 4) +
                       little_endian(kSampleBytes, 2) + little_endian(8 * kSampleBytes, 2);
  return chunk("RIFF", "WAVE" + chunk("fmt ", format) + chunk("data", std::string(kDataBytes, 0)));
}

std::string audio_form(std::string_view model) {
  return fmt::format(
      "--{0}\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\n{1}\r\n"
      "--{0}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"empty.wav\"\r\n"
      "Content-Type: audio/wav\r\n\r\n{2}\r\n--{0}--\r\n",
      kBoundary, model, silent_wav());
}

// Some servers answer a rerank with a bare array.
bool is_json(std::string_view body) {
  const auto view = JsonView::parse(body);
  return view || view.error() != JsonFault::invalid;
}

}  // namespace

std::vector<std::string> model_type_names() {
  std::vector<std::string> names;
  for (const Probe& probe : kProbes) names.emplace_back(probe.type);
  return names;
}

Task<Result<>> probe_model(const EngineAccess& access, std::string url, std::string model,
                           std::string type, Duration timeout, Cancellation& stop) {
  const Probe* probe = std::find_if(std::begin(kProbes), std::end(kProbes),
                                    [&](const Probe& known) { return known.type == type; });
  if (probe == std::end(kProbes)) co_return fail(fmt::format("'{}' is not a model type", type));
  bool is_upload = probe->body.empty();
  http::Fetch fetch = access.request(url, probe->path, timeout, stop);
  fetch.method = "POST";
  if (is_upload) {
    fetch.headers.add("Content-Type", fmt::format("multipart/form-data; boundary={}", kBoundary));
    fetch.body = audio_form(model);
  } else {
    fetch.headers.add("Content-Type", "application/json");
    JsonObjectBuilder json;
    json.set("model", model);
    for (const auto& [key, value] : JsonValue(probe->body).members()) json.set(key, value);
    fetch.body = json.take();
  }
  Result<std::string> body = co_await access.body_of(std::move(fetch));
  if (!body) co_return fail(std::move(body.error()));
  if (!is_upload && !is_json(*body)) co_return fail("its reply is not JSON");
  co_return Result<>();
}

}  // namespace warmroute
