// Expected values were recorded from rouge_score 0.1.2 and from sacreBLEU 2.6 with lowercase=True. For Chinese, the
// first was given characters as tokens and the second tokenize="zh".

#include "text/metrics/rouge_bleu.h"

#include <gmock/gmock.h>

#include <utility>
#include <vector>

namespace lockstep {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

void expect_scores(const Pairs& pairs, const std::vector<double>& expected) {
  RougeBleuCounts sum;
  for (const auto& [prediction, reference] : pairs) sum += RougeBleuCounts::of(prediction, reference);
  const auto [rouge1, rouge2, rouge_l, bleu] = sum.scores();
  EXPECT_THAT((std::vector{rouge1, rouge2, rouge_l, bleu}), testing::Pointwise(testing::DoubleNear(1e-8), expected));
}

TEST(RougeBleu, MatchesThePeersOnPunctuationNumbersAndAnEmptyPrediction) {
  expect_scores({{"the cat sat on the mat.", "The cat is sitting on the mat."},
                 {"prices rose 3.5%, to $1,200 in 2019-20", "Prices rose by 3.5% to $1,200 (in 2019-20)."},
                 {"it's a well-known fact &amp; more", "It's a fact & well-known"},
                 {"", "nothing was predicted"}},
                {0.644688645, 0.471889952, 0.608974359, 0.284480016});
}

TEST(RougeBleu, ClipsRepeatsAndSmoothsMissingLengths) {
  expect_scores({{"the the the the cat", "the cat saw the dog"}}, {0.6, 0.25, 0.4, 0.236435402});
  expect_scores({{"b a", "a b"}}, {1, 0, 0.5, 0});
}

TEST(RougeBleu, CountsChineseByCharacter) {
  expect_scores(
      {{"基于深度学习的图像识别", "基于卷积网络的图像识别方法"}, {"中文分词，一个综述", "中文分词研究综述。"}},
      {0.666666667, 0.512987013, 0.666666667, 0.347537924});
}

TEST(RougeBleu, IsOneForTheSameTextInAnyScriptAndZeroForNoExamples) {
  expect_scores({{"это очень простой пример", "Это очень простой пример"}}, {1, 1, 1, 1});
  expect_scores({}, {0, 0, 0, 0});
}

}  // namespace
}  // namespace lockstep
