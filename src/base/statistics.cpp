#include "base/statistics.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

bool can_correlate(const std::vector<Point>& points) {
  const auto varies = [&](auto coordinate) {
    return std::ranges::adjacent_find(points, std::not_equal_to(), coordinate) != points.end();
  };
  return std::ranges::all_of(points, [](const Point& point) { return std::isfinite(point.first + point.second); }) &&
         varies(&Point::first) && varies(&Point::second);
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

}  // namespace lockstep
