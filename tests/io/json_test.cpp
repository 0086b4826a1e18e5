#include "io/json.h"

#include <gmock/gmock.h>

#include "support/files.h"

namespace lockstep {
namespace {

/// `count` members, in descending order, each followed by a comma.
std::string descending_members(int count) {
  std::string text;
  for (int i = count; i > 0; --i) text += fmt::format(R"("k{0}": {0}, )", i);
  return text;
}

TEST(Json, ALargeObjectReadsAsTheLibraryReadsIt) {
  const std::string text =
      "{" + descending_members(1500) + R"("k7": {"b": [1.5, null, true, -2, {"z": "é", "a": {}}], "a": 0, "b": [3]}})";
  EXPECT_EQ(parse_json(text, "file").dump(), Json::parse(text).dump());
}

// With a search for each key, this would make 2e10 comparisons.
TEST(Json, TwoHundredThousandKeysAreReadInOrder) {
  const Json object = try_parse_json("{" + descending_members(200'000) + R"("last": 0})");
  EXPECT_EQ(object.size(), 200'001);
  EXPECT_EQ(object.begin().key(), "k200000");
}

TEST(Json, ALargeObjectThatIsTornIsRefused) {
  const std::string torn = "{" + descending_members(1500);
  EXPECT_TRUE(try_parse_json(torn).is_discarded());
  EXPECT_THAT(test::input_error([&] { parse_json(torn, "file"); }), testing::StartsWith("file: not valid JSON"));
}

}  // namespace
}  // namespace lockstep
