#include "protocol/multipart_stream.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

constexpr std::string_view kStreamedType = "multipart/form-data; boundary=edge";

std::string heading_of(const FormPart& part) {
  return "<" + part.name + "|" + part.filename.value_or("none") + ">";
}

std::optional<std::string> read_in_pieces(std::string_view body, size_t piece_bytes) {
  std::string seen;
  FormStream form(kStreamedType, {[&](const FormPart& part) { seen += heading_of(part); },
                                  [&](std::string_view content) { seen += content; }});
  for (size_t at = 0; at < body.size(); at += piece_bytes) {
    if (!form.feed(body.substr(at, piece_bytes))) return std::nullopt;
  }
  return form.ended() ? std::optional(seen) : std::nullopt;
}

TEST(FormStream, ReadsWhatTheWholeReaderDoesInPiecesOfAnySize) {
  const std::string parts =
      "--edge\r\nContent-Disposition: form-data; name=\"empty\"\r\n\r\n"
      "\r\n--edge\r\nContent-Disposition: form-data; name=file; filename=\"a;b\"\r\nX: y\r\n\r\n"
      "one\r\n--edgeless\r\n--edge-\r\n--edg\r\n\r\n--edge\r"
      "\r\n--edge--";
  for (const std::string& body :
       {parts, "preamble\r\n" + parts + "\r\nepilogue", "preamble\n" + parts}) {
    const auto whole = parse_form(kStreamedType, body);
    ASSERT_EQ(whole->size(), 2);
    std::string expected;
    for (const FormPart& part : *whole) expected += heading_of(part) + std::string(part.content);
    for (size_t bytes = 1; bytes <= body.size(); ++bytes) {
      EXPECT_EQ(read_in_pieces(body, bytes), expected) << bytes;
    }
  }
  for (size_t cut = 0; cut < parts.size(); ++cut) {
    EXPECT_EQ(read_in_pieces(parts.substr(0, cut), 7), std::nullopt) << cut;
  }
}

TEST(FormStream, GivesUpOnAHeadThatIsNamelessOrEndless) {
  EXPECT_FALSE(FormStream(kStreamedType, {}).feed("--edge\r\nX: y\r\n\r\n"));
  EXPECT_FALSE(FormStream(kStreamedType, {}).feed("--edge\r\n" + std::string(20'000, 'x')));
  EXPECT_FALSE(FormStream("application/json", {}).feed("{}"));
}

}  // namespace
}  // namespace warmroute
