#include <gtest/gtest.h>

#include "lib/msgpack/from_json.h"
#include "lib/msgpack/reader.h"
#include "lib/msgpack/writer.h"

namespace warmroute::msgpack {
namespace {

using namespace std::string_literals;

TEST(Msgpack, IntegersOfEveryWidthMatchAnotherEncoder) {
  for (int bit = 0; bit < 63; ++bit) {
    int64_t power = int64_t{1} << bit;
    for (int64_t value : {power - 1, power, -power, -power - 1}) {
      std::string bytes = Writer().integer(value).take();
      EXPECT_EQ(bytes, from_json(std::to_string(value)));
      EXPECT_EQ(static_cast<int64_t>(Reader(bytes).integer()), value);
    }
  }
}

TEST(Msgpack, TextOfEveryWidthMatchesAnotherEncoder) {
  for (size_t length : {0, 31, 32, 255, 256, 65535, 65536}) {
    std::string text(length, 'x');
    std::string bytes = Writer().text(text).take();
    EXPECT_EQ(bytes, from_json('"' + text + '"'));
    EXPECT_EQ(Reader(bytes).text(), text);
    EXPECT_EQ(Reader(Writer().binary(text).take()).binary(), text);
  }
}

TEST(Msgpack, TokenIdsAreReadWhateverTheirWidthAndPosition) {
  std::vector<uint32_t> ids;
  for (int round = 0; round < 3; ++round) {
    ids.insert(ids.end(), {0, 127, 128, 255, 256, 65535, 65536, UINT32_MAX, 1, 2, 3});
  }
  Writer out;
  out.array(ids.size());
  for (uint32_t id : ids) out.integer(id);
  std::string bytes = out.take();
  Reader reader(bytes);
  std::vector<uint32_t> read;
  reader.small_integers(read);
  EXPECT_TRUE(reader.ok() && reader.at_end());
  EXPECT_EQ(read, ids);
}

TEST(Msgpack, WhatIsNoTokenIdFails) {
  for (const char* item : {"-1", "4294967296", "null", "\"a\"", "1.5", "[]"}) {
    std::string bytes = *from_json("[1,"s + item + ",1,1,1,1,1,1,1,1,1]");
    Reader reader(bytes);
    std::vector<uint32_t> read;
    reader.small_integers(read);
    EXPECT_FALSE(reader.ok()) << item;
  }
}

TEST(Msgpack, SkipsAnyValueAndFailsOnEveryTruncation) {
  std::string extension = "\xC7\x02\x05"s + "ab";
  std::string value = "\x92" + *from_json(R"({"a":[1,-200,1.1,true,null,{"b":"c"}]})") + extension;
  EXPECT_EQ(Reader(value + "\x01").skip(), value);
  for (size_t length = 0; length < value.size(); ++length) {
    Reader reader(std::string_view(value).substr(0, length));
    reader.skip();
    EXPECT_FALSE(reader.ok()) << length;
  }
}

TEST(Msgpack, DepthAndClaimedLengthCostNothing) {
  std::string deep = std::string(1'000'000, '\x91') + '\x01';
  EXPECT_EQ(Reader(deep).skip().size(), deep.size());
  EXPECT_EQ(Reader("\xDD\xFF\xFF\xFF\xFF").array(), 0);
  EXPECT_FALSE(from_json(std::string(10'000, '[') + std::string(10'000, ']')));
}

}  // namespace
}  // namespace warmroute::msgpack
