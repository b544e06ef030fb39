#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "protocol/splice.h"
#include "support/requests.h"

namespace warmroute {
namespace {

constexpr std::string_view kTranscriptions = "/v1/audio/transcriptions";
constexpr std::string_view kFormType = "multipart/form-data; boundary=B";

std::string part(std::string_view parameters, std::string_view content) {
  return "--B\r\nContent-Disposition: form-data; " + std::string(parameters) + "\r\n\r\n" +
         std::string(content) + "\r\n";
}

std::string error_of(const Result<Request, ApiError>& read) {
  return read ? "none" : std::to_string(read.error().status) + " " + read.error().body;
}

TEST(Request, RefusesBodiesAsThePythonRouterDoes) {
  EXPECT_EQ(error_of(try_read("{")),
            R"(400 {"error":"Invalid request: request body must be valid JSON."})");
  EXPECT_EQ(error_of(try_read("[]")),
            R"(400 {"error":"Invalid request: request body must be a JSON object."})");
  for (std::string_view body : {"", "{}", R"({"model":null})", R"({"model":"m","model":1})"}) {
    EXPECT_EQ(error_of(try_read(body)),
              R"(400 {"error":"Invalid request: missing 'model' in request body."})");
  }
}

TEST(Request, VoicesTakeTheModelFromTheBodyOrTheQuery) {
  const ApiRoute& voices = *find_route("/v1/audio/voices");
  const Request bare = Request::read(voices, nullptr, "", "x=1&model=a%2Fb").value();
  EXPECT_EQ(bare.model(), "a/b");
  EXPECT_EQ(bare.json(), nullptr);
  EXPECT_EQ(try_read(R"({"model":"m"})", voices.path, "", "model=q").value().model(), "m");
  EXPECT_FALSE(try_read("", voices.path));
  EXPECT_FALSE(try_read("", kChatPath, "", "model=q"));
}

TEST(Request, ReadsStreamingAndLimits) {
  EXPECT_TRUE(request_with(R"("stream":true)").streaming());
  EXPECT_TRUE(request_with(R"("stream":"True")").streaming());
  EXPECT_FALSE(request_with(R"("stream":true,"stream":false)").streaming());
  EXPECT_EQ(request_with(R"("max_tokens":5,"max_completion_tokens":7)").max_tokens(), 7);
  EXPECT_EQ(request_with(R"("max_tokens":5,"max_completion_tokens":null)").max_tokens(), 5);
  EXPECT_EQ(request_with(R"("max_output_tokens":99999999999)").max_tokens(), UINT32_MAX);
  EXPECT_EQ(request_with(R"("max_tokens":-1)").max_tokens(), std::nullopt);
}

TEST(Request, ReadsAPriorityInEveryFormThatPythonDoes) {
  const auto priority = [](const std::string& value) {
    return request_with(R"("p":)" + value).priority("p");
  };
  EXPECT_EQ(priority("-3"), -3);
  EXPECT_EQ(priority(R"(" +1_000 ")"), 1000);
  EXPECT_EQ(priority("-2.9"), -2);
  EXPECT_EQ(priority("true"), 1);
  for (const char* value : {"null", "NaN", "1e30", "[1]", R"("2.5")", R"("_1")", R"("1_")", R"("")",
                            R"("--1")", R"("high")"}) {
    EXPECT_EQ(priority(value), std::nullopt) << value;
  }
}

TEST(Multipart, FindsTheModelPartAndNothingThatResemblesIt) {
  const std::string audio = std::string("\0\xff\r\n--Bx\r\n", 10) + "name=\"model\"\r\n\r\nfake";
  const std::string body = "\r\n" + part(R"(filename="a; name=\"model\""; name="file")", audio) +
                           part("name=model", "old") + part(R"(NAME="model")", "whisper") +
                           part(R"(name="stream")", "true") + "--B--";
  const Request request =
      try_read(body, kTranscriptions, R"(Multipart/Form-Data; charset=x; Boundary="B")").value();
  EXPECT_EQ(request.model(), "whisper");
  EXPECT_TRUE(request.streaming());
  EXPECT_EQ(request.json(), nullptr);
  EXPECT_EQ(request.form().at(0).content, audio);
  EXPECT_EQ(request.form().at(0).filename, R"(a; name="model")");
}

TEST(Multipart, NamesWhatIsWrong) {
  const std::string file = part("name=file", "x");
  const std::string model = part("name=model", "m");
  EXPECT_EQ(error_of(try_read(file + "--B--", kTranscriptions, kFormType)),
            R"(400 {"error":"Invalid request: missing 'model' in form data."})");
  EXPECT_EQ(error_of(try_read(model + "--B--", kTranscriptions, kFormType)),
            R"(400 {"error":"Invalid request: missing 'file' in form data."})");
  const std::string malformed = R"(400 {"error":"Invalid multipart/form-data request"})";
  const std::string whole = file + model + "--B--";
  EXPECT_EQ(error_of(try_read(whole, kTranscriptions, "multipart/form-data")), malformed);
  EXPECT_EQ(error_of(try_read(whole, kTranscriptions, "text/plain; boundary=B")), malformed);
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_EQ(error_of(try_read(whole.substr(0, size), kTranscriptions, kFormType)), malformed);
  }
}

TEST(Splice, RenamesTheModelOfAForm) {
  const auto form = [](std::string_view model) {
    return part("name=model", model) + part("name=file", "fast") + "--B--\r\n";
  };
  Splice splice(try_read(form("fast"), kTranscriptions, kFormType).value());
  splice.set_model("whisper");
  splice.set("priority", "1");
  EXPECT_EQ(splice.text(), form("whisper"));
}

TEST(Splice, KeepsEveryOtherByteAndCopiesNone) {
  const Request request =
      try_read(R"( { "z" : 1.50, "mod\u0065l" : "a" ,"a":{"model":"a"} } )").value();
  Splice splice(request);
  splice.set_model("q\"");
  splice.set("new", "1");
  splice.set("new", "[2]");
  EXPECT_EQ(splice.text(),
            R"( { "z" : 1.50, "mod\u0065l" : "q\"" ,"a":{"model":"a"} ,"new":[2]} )");
  EXPECT_EQ(splice.pieces().front().data(), request.body().data());
  EXPECT_EQ(Splice(request).pieces(), std::vector{request.body()});
}

using Members = std::vector<std::pair<std::string, std::string>>;

std::string spell(const Members& members, std::mt19937& random) {
  const auto space = [&] { return std::string(random() % 3, " \n"[random() % 2]); };
  std::string text;
  for (const auto& [key, value] : members) {
    text += (text.empty() ? "{" : ",") + space() + '"' + key + '"' + space() + ":" + space() +
            value + space();
  }
  return text + "}";
}

void change(Members& members, const std::string& key, const std::string& value) {
  if (value.empty()) {
    std::erase_if(members, [&](const auto& member) { return member.first == key; });
  } else if (std::ranges::count(members, key, &Members::value_type::first) == 0) {
    members.emplace_back(key, value);
  }
  for (auto& member : members) {
    if (member.first == key) member.second = value;
  }
}

TEST(Splice, ChangesOnlyItsFields) {
  const std::string keys[] = {"a", "b", "c", "model"};
  const std::string values[] = {"1.0", R"("x,\"}")", R"({"a": [1, {"b":2}]})", "null", "[]"};
  std::mt19937 random(3);
  for (int round = 0; round < 3000; ++round) {
    Members members;
    for (size_t n = random() % 6; n > 0; --n) {
      members.emplace_back(keys[random() % 3], values[random() % 5]);
    }
    members.emplace(members.begin() + random() % (members.size() + 1), "model", R"("m")");
    Splice splice(try_read(spell(members, random)).value());
    for (const std::string& key : keys) {
      if (random() % 3 == 0) continue;
      const std::string value = random() % 2 == 0 ? "" : values[random() % 5];
      value.empty() ? splice.erase(key) : splice.set(key, value);
      change(members, key, value);
    }

    const std::string text = splice.text();
    const auto view = JsonView::parse(text);
    ASSERT_TRUE(view) << text;
    Members found;
    for (const auto& [key, value] : view->members()) found.emplace_back(key.escaped(), value.raw());
    ASSERT_EQ(found, members) << text;
  }
}

TEST(ApiError, KeepsAClientsTextAsText) {
  EXPECT_EQ(detail_error(503, "a\"\n").body, R"({"detail":"a\"\n"})");
  EXPECT_EQ(openai_error(502, "t", "\"").body,
            R"({"error":{"message":"\"","type":"t","param":null,"code":502}})");
}

}  // namespace
}  // namespace warmroute
