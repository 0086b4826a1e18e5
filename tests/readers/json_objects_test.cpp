#include "data/json_objects.h"

#include <gmock/gmock.h>

#include "support/memory_file.h"

namespace lockstep {
namespace {

TEST(JsonObjects, APairOfATextAndAnObjectIsAnObject) {
  for (const char* bytes :
       {R"([["a ]", {"n": [1]}], ["b", {"n": [2]}]])", "[\"a ]\", {\"n\": [1]}]\n[\"b\", {\"n\": [2]}]\n",
        "[\n [\n  \"a ]\",\n  {\"n\": [1]}\n ],\n [\"b\", {\"n\": [2]}]\n]\n"}) {
    Lookahead lines(test::MemoryFile(bytes).path(), Detect::from_whole_file, InputOptions());
    ASSERT_TRUE(holds_json_objects(lines)) << bytes;
    JsonObjects objects(lines);
    EXPECT_EQ(objects.next(true)->value.dump(), R"({"text":"a ]","n":[1]})");
    EXPECT_EQ(objects.next(true)->value.dump(), R"({"text":"b","n":[2]})");
    EXPECT_FALSE(objects.next(true));
  }
}

}  // namespace
}  // namespace lockstep
