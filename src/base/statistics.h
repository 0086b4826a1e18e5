#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace lockstep {

/// How often one label was predicted, was true, and was both.
struct Matches {
  double both = 0;
  double predicted = 0;
  double actual = 0;
};

/// Each is 0 where it would be 0 / 0.
struct Scores {
  double precision = 0;
  double recall = 0;
  double f1 = 0;
};

Scores scores_of(const Matches& matches);
/// The scores of the summed counts.
Scores micro_mean(std::span<const Matches> labels);
/// The mean of the scores, over the labels that were predicted or true at least once.
Scores macro_mean(std::span<const Matches> labels);

using Point = std::pair<double, double>;

/// These give the same bits for any order of the points, and 0 where a coordinate is constant or not finite.
double pearson(std::vector<Point> points);
/// Tied values share the mean of their ranks.
double spearman(std::vector<Point> points);

struct RegressionErrors {
  double rmse = 0;
  double mae = 0;
  std::optional<double> r2;  ///< None where the true values are all the same.
};

/// Of (predicted, true) points, of which there is at least one. The bits are the same for any order.
RegressionErrors regression_errors(std::vector<Point> points);

struct RankingScores {
  double auc = 0;                ///< The area under the ROC curve. A tie counts half.
  double average_precision = 0;  ///< As scikit-learn's: tied scores share one threshold, with no interpolation.
};

/// Of (score, 1 for a positive and 0 for a negative) points, in any order. None unless there are points of both kinds
/// and every score is a number.
std::optional<RankingScores> ranking_scores(std::vector<Point> points);

}  // namespace lockstep
