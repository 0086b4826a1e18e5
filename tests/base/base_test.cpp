#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/digest.h"
#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "io/files.h"
#include "support/files.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(Random, NormalDrawsHaveUnitVariance) {
  constexpr int kDraws = 100'000;
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < kDraws; ++i) {
    const double draw = Random(1)("weights").normal(i);
    sum += draw;
    squares += draw * draw;
  }
  EXPECT_NEAR(sum / kDraws, 0, 0.015);
  EXPECT_NEAR(squares / kDraws, 1, 0.02);
}

TEST(Random, EveryPermutationIsEquallyLikely) {
  std::map<std::vector<int64_t>, int> counts;
  for (int epoch = 0; epoch < 6000; ++epoch) ++counts[Random(7)(epoch).permutation(3)];
  ASSERT_EQ(counts.size(), 6U);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 130);
}

TEST(Random, TheOrderOfKeysMatters) {
  EXPECT_NE(Random(0)(1)(2).bits(0), Random(0)(2)(1).bits(0));
  EXPECT_NE(Random(1)(2).bits(0), Random(2)(1).bits(0));
}

TEST(Digest, StartsAsXxh3AndKeepsValuesApart) {
  EXPECT_EQ(Digest().add("").hex(), "2d06800538d394c2");  // XXH3's published value for no bytes.
  EXPECT_NE(Digest().add("ab").add("c").value(), Digest().add("a").add("bc").value());
}

TEST(AtomicFile, LeavesTheOldFileUnlessCommitted) {
  const test::Scratch scratch;
  const fs::path path = scratch.write("model", "old");
  AtomicFile(path).write("new");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path()), {}), 1);
  write_file(path, "new");
  EXPECT_EQ(MappedFile(path).bytes(), "new");
}

TEST(FileLock, ExcludesOthersUntilReleased) {
  const test::Scratch scratch;
  std::optional<FileLock> held = FileLock::acquire(scratch.path());
  EXPECT_FALSE(FileLock::try_acquire(scratch.path()));
  held.reset();
  EXPECT_TRUE(FileLock::try_acquire(scratch.path()));
}

TEST(Files, AMissingFileOrAFolderIsBadInput) {
  const test::Scratch scratch;
  EXPECT_THAT(test::input_error([&] { read_file(scratch.path() / "absent"); }), HasSubstr("absent"));
  EXPECT_THAT(test::input_error([&] { read_file(scratch.path()); }), HasSubstr("folder"));
}

TEST(Messages, QuoteKeepsWholeCharactersAndEscapesControls) {
  EXPECT_EQ(quote("a\tb\x1b"), "\"a\\tb\\x1b\"");
  EXPECT_EQ(quote(std::string(59, 'a') + "é"), '"' + std::string(59, 'a') + "...\"");
}

TEST(Messages, SuggestOnlyANameThatIsClose) {
  const std::vector<std::string> names = {"batch-size", "epochs", "seed"};
  EXPECT_EQ(nearest_name("batchsize", names), "batch-size");
  EXPECT_EQ(nearest_name("colour", names), "");
}

TEST(Messages, CountsHaveCommasAndPlurals) {
  EXPECT_EQ(count_of(1, "row"), "1 row");
  EXPECT_EQ(count_of(1234567, "class", "classes"), "1,234,567 classes");
}

}  // namespace
}  // namespace lockstep
