#include "text/corpus/masking.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>

#include "tokenizers.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

constexpr int32_t kMask = 4;
constexpr int32_t kFirstOrdinary = 5;
constexpr int kTrials = 20'000;

/// Within four standard deviations of the binomial's mean.
void expect_share(int count, int draws, double probability) {
  EXPECT_NEAR(count, draws * probability, 4 * std::sqrt(draws * probability * (1 - probability)));
}

class Masking : public testing::Test {
 protected:
  const Tokenizer tokenizer = test::tokenizer_of("a b c d ##e");
  const Masker masker{tokenizer, 0.15};
};

TEST_F(Masking, HidesEightyPercentOfTargetsAndReplacesTen) {
  const std::vector<int32_t> ids = tokenizer.encode("a a [SEP] a [MASK] a ?", std::nullopt, {}).ids;
  std::map<int32_t, int> by_position, by_disguise;
  int targets = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    MaskedSequence masked = masker.mask(Random(1)(trial), ids);
    for (size_t i = 0; i < masked.positions.size(); ++i, ++targets) {
      ++by_position[masked.positions[i]];
      ++by_disguise[std::exchange(masked.input_ids[masked.positions[i]], masked.targets.at(i))];
    }
    ASSERT_EQ(masked.input_ids, ids);
  }
  ASSERT_EQ(by_position.size(), 4);
  for (const int32_t position : {1, 2, 4, 6}) expect_share(by_position[position], kTrials, 0.15);
  ASSERT_EQ(by_disguise.size(), 6);
  expect_share(by_disguise[kMask], targets, 0.8);
  expect_share(by_disguise[kFirstOrdinary], targets, 0.1 + 0.02);
  for (int32_t id = kFirstOrdinary + 1; id < tokenizer.size(); ++id) expect_share(by_disguise[id], targets, 0.02);
}

TEST_F(Masking, TakesAWordWholeOrNotAtAll) {
  const std::vector<int32_t> ids = tokenizer.encode("aee b", std::nullopt, {}).ids;
  std::map<std::vector<int32_t>, int> outcomes;
  for (int trial = 0; trial < kTrials; ++trial)
    ++outcomes[masker.mask(Random(2)(trial), ids, {true, true, false, false, true, true}).positions];
  ASSERT_EQ(outcomes.size(), 4);
  expect_share(outcomes[{1, 2, 3}], kTrials, 0.15 * 0.85);
  expect_share(outcomes[{4}], kTrials, 0.85 * 0.15);
  expect_share(outcomes[{1, 2, 3, 4}], kTrials, 0.15 * 0.15);
}

TEST_F(Masking, DependsOnlyOnItsKey) {
  const std::vector<int32_t> ids(200, kFirstOrdinary);
  const MaskedSequence first = masker.mask(Random(3)(0), ids);
  EXPECT_NE(masker.mask(Random(3)(1), ids).positions, first.positions);
  EXPECT_EQ(masker.mask(Random(3)(0), ids).input_ids, first.input_ids);
}

TEST_F(Masking, RefusesABadRateAndAVocabularyWithNoMask) {
  EXPECT_THAT(test::input_error([&] { Masker(tokenizer, 15); }), HasSubstr("--mask-rate 15"));
  const test::Scratch folder;
  folder.write("vocab.txt", "[UNK]\n[CLS]\n[SEP]\na\n");
  EXPECT_THAT(test::input_error([&] { Masker(test::load_tokenizer(folder.path()), 0.15); }), HasSubstr("no [MASK]"));
}

}  // namespace
}  // namespace lockstep
