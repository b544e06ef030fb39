#include <gtest/gtest.h>

#include <random>

#include "lib/http/body_decoder.h"
#include "lib/http/head_parser.h"

namespace warmroute::http {
namespace {

IoResult<RequestHead> parse(std::string_view text) {
  IoResult<size_t> length = HeadScanner().scan(text);
  if (!length) return fail(length.error());
  RequestHead head;
  head.storage.assign(text.begin(), text.begin() + *length);
  if (auto parsed = parse_head(head); !parsed) return fail(parsed.error());
  return head;
}

BodyDecoder chunked_decoder() {
  return BodyDecoder(parse("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n").value());
}

TEST(Head, GivesItsParts) {
  auto head = parse("POST http://h/v1/x?id=1 HTTP/1.0\r\nA:  b \r\nContent-Length: 5\r\n\r\nbody");
  ASSERT_TRUE(head);
  EXPECT_EQ(head->method, "POST");
  EXPECT_EQ(head->path, "/v1/x");
  EXPECT_EQ(head->query, "id=1");
  EXPECT_EQ(head->find("a"), "b");
  EXPECT_EQ(head->content_length, 5U);
  EXPECT_FALSE(head->keep_alive);
}

TEST(Head, RefusesFramingThatParsersReadDifferently) {
  for (std::string headers :
       {"Transfer-Encoding: gzip", "Transfer-Encoding: chunked, gzip",
        "Transfer-Encoding: gzip, chunked", "Transfer-Encoding: chunked\r\nContent-Length: 1",
        "Content-Length: 1\r\nTransfer-Encoding: chunked", "Content-Length: 1\r\nContent-Length: 1",
        "Content-Length: 1, 1", "Content-Length: -1", "Content-Length: +1", "Content-Length : 1",
        "Content-Length: 99999999999999999999", "A: b\r\n c", "A: b\nC: d", "A: b\rC: d"}) {
    EXPECT_FALSE(parse("POST / HTTP/1.1\r\n" + headers + "\r\n\r\n")) << headers;
  }
  EXPECT_FALSE(parse("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"));
  EXPECT_FALSE(parse("\x16\x03\x01"));
}

TEST(Headers, TextCannotStartAField) {
  EXPECT_EQ(Headers().add("A", "b\r\nC: d").text(), "A: b  C: d\r\n");
}

TEST(Headers, HopFieldsStayBehind) {
  auto head = parse("GET / HTTP/1.1\r\nHost: h\r\nConnection: x\r\nX: 1\r\nY: 2\r\nTE: a\r\n\r\n");
  EXPECT_EQ(Headers().add_end_to_end(*head).text(), "Y: 2\r\n");
}

TEST(BodyDecoder, AnySplitGivesTheSameBody) {
  const std::string message = "5;x=y\r\nhello\r\n0B\r\n, \r\n0\r\n\r\nab\r\n0\r\nT: v\r\n\r\n";
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    BodyDecoder decoder = chunked_decoder();
    std::string input = message + "NEXT";
    std::string body;
    size_t at = 0;
    while (!decoder.done()) {
      size_t size = std::min<size_t>(1 + random() % 12, input.size() - at);
      auto step = decoder.decode({&input[at], size});
      ASSERT_TRUE(step);
      body.append(input, at, step->produced);
      at += step->consumed;
    }
    ASSERT_EQ(body, "hello, \r\n0\r\n\r\nab");
    ASSERT_EQ(at, message.size());
  }
}

TEST(BodyDecoder, RefusesBrokenChunks) {
  for (std::string input : std::initializer_list<std::string>{
           "x\r\n", "\r\n", "1\na\r\n", "1\r\nab\r\n", "1 \r\n", "1;a\nb\r\n", "0\r\n\n",
           "fffffffffffffffff\r\n", "1;" + std::string(20000, 'e')}) {
    EXPECT_FALSE(chunked_decoder().decode(input)) << input.substr(0, 20);
  }
}

}  // namespace
}  // namespace warmroute::http
