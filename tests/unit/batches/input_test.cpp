#include "extensions/batches/input.h"

#include <fmt/core.h>

#include "batches/scratch_folder.h"

namespace warmroute::batches {
namespace {

std::string request_line(std::string_view id, std::string_view prompt = "x") {
  return fmt::format(R"({{"custom_id":"{}","body":{{"model":"m","prompt":"{}"}}}})", id, prompt);
}

class Input : public ScratchFolder {
 protected:
  // "number id" for each request, then "number code" for each fault.
  std::vector<std::string> read(const std::string& text) {
    const std::string path = folder_.path_of(random_uuid());
    DiskFile::to_write(path).write(0, text);
    std::vector<std::string> seen;
    InputReader reader(path, *find_route("/v1/completions"), limits_, [](auto) { return true; });
    while (!reader.ended()) {
      const InputReader::Portion portion = reader.next();
      for (const Line& line : portion.lines) {
        seen.push_back(fmt::format("{} {}", line.number, line.custom_id));
        const std::string body = text.substr(line.body_offset, line.body_bytes);
        EXPECT_TRUE(body.starts_with(R"({"model")") && body.ends_with("\"}")) << body;
      }
      for (const LineFault& fault : portion.faults) {
        seen.push_back(fmt::format("{} {}", fault.number, fault.code));
      }
    }
    return seen;
  }

  using Seen = std::vector<std::string>;
  http::ServerLimits limits_;
};

TEST_F(Input, NumbersLinesAsAnEditorDoes) {
  const std::string mark = "\xef\xbb\xbf";
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    EXPECT_EQ(read(mark + request_line("a") + end + " \t" + end + mark + request_line("b")),
              (Seen{"1 a", "3 b"}));
  }
}

TEST_F(Input, ALineEndMayLieAcrossTwoReads) {
  for (size_t bytes = (256 << 10) - 3; bytes <= (256 << 10) + 1; ++bytes) {
    for (const std::string end : {"\r\n", "\r"}) {
      std::string first = request_line("a");
      first.insert(0, bytes - first.size(), ' ');
      EXPECT_EQ(read(first + end + request_line("b") + end), (Seen{"1 a", "2 b"})) << bytes;
    }
  }
}

TEST_F(Input, StopsAtALineThatIsTooLong) {
  limits_.max_body_bytes = 1000;
  for (const size_t bytes : {1000, 600'000}) {
    EXPECT_EQ(read(request_line("a") + "\n" + request_line("b", std::string(bytes, 'x')) + "\n"),
              (Seen{"1 a", "2 line_too_long"}));
  }
}

TEST_F(Input, TakesNullForLeftOut) {
  EXPECT_EQ(read(R"({"custom_id":"a","method":null,"url":null,"body":{"model":"m"}})"),
            Seen{"1 a"});
}

TEST_F(Input, NamesWhatIsWrong) {
  limits_.max_json_depth = 3;
  const std::pair<std::string, std::string> cases[] = {
      {"", "0 empty_file"},
      {"\xef\xbb\xbf\r\n\r\n", "0 empty_file"},
      {"\xff\xfe{", "1 invalid_encoding"},
      {"\x1f\x8b\x08", "1 invalid_encoding"},
      {request_line("a", "caf\xe9"), "1 invalid_encoding"},
      {request_line("a") + '\0', "1 invalid_json_line"},
      {request_line("a") + request_line("b"), "1 invalid_json_line"},
      {"[" + request_line("a") + "]", "1 invalid_json_line"},
      {R"({"custom_id":"a","body":{"model":"m","prompt":[1 2]}})", "1 invalid_json_line"},
      {R"({"body":{"model":"m"}})", "1 missing_required_parameter"},
      {R"({"custom_id":"a"})", "1 missing_required_parameter"},
      {R"({"custom_id":7,"body":{"model":"m"}})", "1 invalid_value"},
      {request_line(std::string(513, 'a')), "1 invalid_value"},
      {R"({"custom_id":"a","method":"GET","body":{"model":"m"}})", "1 invalid_value"},
      {R"({"custom_id":"a","url":"/v1/embeddings","body":{"model":"m"}})", "1 mismatched_url"},
      {R"({"custom_id":"a","body":"{}"})", "1 invalid_type"},
      {R"({"custom_id":"a","body":{}})", "1 invalid_value"},
      {R"({"custom_id":"a","body":{"model":"m","stream":true}})", "1 invalid_value"},
      {R"({"custom_id":"a","body":{"model":"m","prompt":[[[1]]]}})", "1 invalid_value"},
  };
  for (const auto& [text, fault] : cases) EXPECT_EQ(read(text), Seen{fault}) << text;
}

}  // namespace
}  // namespace warmroute::batches
