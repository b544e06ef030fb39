// Audio and images: replies of the right shape, at no modelled cost.

#include <fmt/core.h>

#include "lib/base/text.h"
#include "simulation/server/handlers.h"

namespace warmroute::sim {
namespace {

constexpr uint32_t kTranscriptWords = 8;
constexpr std::string_view kGreyPixelPng =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==";

void append_little_endian(std::string& out, uint32_t value, int bytes) {
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(value >> (8 * i));
}

// A tenth of a second of mono, 16-bit PCM.
std::string silent_wav() {
  constexpr uint32_t kSamplesPerSecond = 16'000;
  constexpr uint32_t kSampleBytes = 2;
  constexpr uint32_t kDataBytes = kSamplesPerSecond * kSampleBytes / 10;
  std::string wav = "RIFF";
  append_little_endian(wav, 36 + kDataBytes, 4);
  wav += "WAVEfmt ";
  append_little_endian(wav, 16, 4);  // the length of this chunk
  append_little_endian(wav, 1, 2);   // PCM
  append_little_endian(wav, 1, 2);   // channels
  append_little_endian(wav, kSamplesPerSecond, 4);
  append_little_endian(wav, kSamplesPerSecond * kSampleBytes, 4);
  append_little_endian(wav, kSampleBytes, 2);
  append_little_endian(wav, kSampleBytes * 8, 2);
  wav += "data";
  append_little_endian(wav, kDataBytes, 4);
  wav.append(kDataBytes, '\0');
  return wav;
}

}  // namespace

Answer transcribe(Call& call) {
  const std::string_view audio = call.form_field("file");
  if (audio.empty()) return bad_request("`file` is required.");
  const Job job(call.model, "", {static_cast<uint32_t>(hash_text(audio))}, kTranscriptWords);
  const std::string text = call.model.tokenizer.decode(job.output()).substr(1);

  constexpr std::string_view kPlainText = "text/plain; charset=utf-8";
  const std::string_view format = call.form_field("response_format");
  if (format == "text") return http::Response{.body = text, .content_type = kPlainText};
  if (format == "srt") {
    return http::Response{.body = "1\n00:00:00,000 --> 00:00:01,000\n" + text + "\n",
                          .content_type = kPlainText};
  }
  return json_reply(
      fmt::format(R"({{"text":{},"usage":{{"type":"duration","seconds":1}}}})", json_string(text)));
}

Answer speak(Call& call) {
  if (!call.json["input"].is_string()) return bad_request("`input` must be a string.");
  return http::Response{.body = silent_wav(), .content_type = "audio/wav"};
}

Answer list_voices(Call& /*call*/) { return json_reply(R"({"voices":["silence"]})"); }

Answer draw(Call& call) {
  if (!call.json["prompt"].is_string() && call.form_field("prompt").empty()) {
    return bad_request("`prompt` is required.");
  }
  return json_reply(
      fmt::format(R"({{"created":{},"data":[{{"b64_json":"{}"}}]}})", unix_now(), kGreyPixelPng));
}

}  // namespace warmroute::sim
