#include "base/statistics.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

bool varies(const std::vector<Point>& points, double Point::* coordinate) {
  return std::ranges::adjacent_find(points, std::not_equal_to(), coordinate) != points.end();
}

/// Such points have no order, and sorting them is undefined.
bool has_nan(const std::vector<Point>& points) {
  return std::ranges::any_of(points, [](const Point& point) { return std::isunordered(point.first, point.second); });
}

bool can_correlate(const std::vector<Point>& points) {
  return std::ranges::all_of(points, [](const Point& point) { return std::isfinite(point.first + point.second); }) &&
         varies(points, &Point::first) && varies(points, &Point::second);
}

void replace_with_ranks(std::vector<Point>& points, double Point::* coordinate) {
  std::ranges::sort(points, {}, coordinate);
  for (auto tie = points.begin(); tie != points.end();) {
    const auto end = std::ranges::upper_bound(tie, points.end(), (*tie).*coordinate, {}, coordinate);
    const double rank = static_cast<double>((tie - points.begin()) + (end - points.begin()) + 1) / 2;
    for (; tie != end; ++tie) (*tie).*coordinate = rank;
  }
}

}  // namespace

Scores scores_of(const Matches& matches) {
  return {ratio(matches.both, matches.predicted), ratio(matches.both, matches.actual),
          ratio(2 * matches.both, matches.predicted + matches.actual)};
}

Scores micro_mean(std::span<const Matches> labels) {
  Matches sum;
  for (const Matches& label : labels)
    sum = {sum.both + label.both, sum.predicted + label.predicted, sum.actual + label.actual};
  return scores_of(sum);
}

Scores macro_mean(std::span<const Matches> labels) {
  Scores sum;
  double present = 0;
  for (const Matches& label : labels) {
    const Scores scores = scores_of(label);
    sum = {sum.precision + scores.precision, sum.recall + scores.recall, sum.f1 + scores.f1};
    present += label.predicted + label.actual > 0 ? 1 : 0;
  }
  return {ratio(sum.precision, present), ratio(sum.recall, present), ratio(sum.f1, present)};
}

double pearson(std::vector<Point> points) {
  if (!can_correlate(points)) return 0;
  std::ranges::sort(points);
  const auto count = static_cast<double>(points.size());
  Point mean;
  for (const auto& [x, y] : points) mean = {mean.first + (x / count), mean.second + (y / count)};
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (const auto& [x, y] : points) {
    xx += (x - mean.first) * (x - mean.first);
    xy += (x - mean.first) * (y - mean.second);
    yy += (y - mean.second) * (y - mean.second);
  }
  return ratio(xy, std::sqrt(xx * yy));
}

double spearman(std::vector<Point> points) {
  if (!can_correlate(points)) return 0;
  replace_with_ranks(points, &Point::first);
  replace_with_ranks(points, &Point::second);
  return pearson(std::move(points));
}

RegressionErrors regression_errors(std::vector<Point> points) {
  if (has_nan(points)) return {NAN, NAN};
  std::ranges::sort(points);
  const auto count = static_cast<double>(points.size());
  double mean = 0;
  for (const Point& point : points) mean += point.second / count;
  double absolute = 0;
  double squared = 0;
  double spread = 0;
  for (const auto& [predicted, truth] : points) {
    absolute += std::abs(predicted - truth);
    squared += (predicted - truth) * (predicted - truth);
    spread += (truth - mean) * (truth - mean);
  }
  return {std::sqrt(squared / count), absolute / count,
          varies(points, &Point::second) ? std::optional(1 - (squared / spread)) : std::nullopt};
}

std::optional<RankingScores> ranking_scores(std::vector<Point> points) {
  if (has_nan(points) || !varies(points, &Point::second)) return std::nullopt;
  std::ranges::sort(points, std::greater());
  double positives = 0;
  double negatives = 0;
  RankingScores sums;
  for (auto tie = points.begin(); tie != points.end();) {
    const auto end = std::ranges::upper_bound(tie, points.end(), tie->first, std::greater(), &Point::first);
    const auto hits = static_cast<double>(std::ranges::count(tie, end, 1.0, &Point::second));
    const double misses = static_cast<double>(end - tie) - hits;
    sums.auc += misses * (positives + (hits / 2));
    positives += hits;
    negatives += misses;
    sums.average_precision += hits * positives / (positives + negatives);
    tie = end;
  }
  return RankingScores{sums.auc / (positives * negatives), sums.average_precision / positives};
}

}  // namespace lockstep
