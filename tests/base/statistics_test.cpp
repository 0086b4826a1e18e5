// The expected values are scikit-learn's.
#include "base/statistics.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

TEST(RankingScores, TiedScoresCountAsInScikitLearnInAnyOrder) {
  std::vector<Point> points = {{0.9, 1}, {0.9, 0}, {0.8, 1}, {0.5, 1}, {0.5, 1},
                               {0.5, 0}, {0.5, 0}, {0.3, 0}, {0.1, 1}, {0.1, 0}};
  for (size_t turn = 0; turn < points.size(); ++turn) {
    std::ranges::rotate(points, points.begin() + 1);
    const RankingScores scores = ranking_scores(points).value_or(RankingScores());
    EXPECT_DOUBLE_EQ(scores.auc, 0.6);
    EXPECT_DOUBLE_EQ(scores.average_precision, 0.5619047619047618);
  }
}

TEST(RankingScores, OneScoreForAllIsChance) {
  const RankingScores scores = ranking_scores({{0.2, 1}, {0.2, 0}, {0.2, 0}, {0.2, 0}}).value_or(RankingScores());
  EXPECT_EQ(scores.auc, 0.5);
  EXPECT_EQ(scores.average_precision, 0.25);
}

TEST(RankingScores, OneClassAloneOrANanHasNone) {
  EXPECT_FALSE(ranking_scores({{0.2, 1}, {0.7, 1}}));
  EXPECT_FALSE(ranking_scores({{0.2, 0}, {NAN, 1}}));
}

TEST(RegressionErrors, MatchScikitLearn) {
  const RegressionErrors errors = regression_errors({{2.5, 3}, {0, -0.5}, {2, 2}, {8, 7}, {20000.5, 19990}});
  EXPECT_DOUBLE_EQ(errors.rmse, 4.727578661429125);
  EXPECT_DOUBLE_EQ(errors.mae, 2.5);
  EXPECT_DOUBLE_EQ(errors.r2.value_or(0), 0.9999996503312283);
  EXPECT_DOUBLE_EQ(regression_errors({{3, 1}, {3, 2}, {1, 4}}).r2.value_or(0), -2);
}

TEST(RegressionErrors, ConstantTargetsHaveNoR2) { EXPECT_FALSE(regression_errors({{1, 0.1}, {2, 0.1}, {3, 0.1}}).r2); }

}  // namespace
}  // namespace lockstep
