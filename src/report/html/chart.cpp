#include "report/html/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "report/html/html.h"

namespace lockstep {
namespace {

// In the drawing's own units.
constexpr double kChartWidth = 360;
constexpr double kChartHeight = 200;
constexpr double kPlotLeft = 48;
constexpr double kPlotRight = kChartWidth - 14;
constexpr double kPlotTop = 8;
constexpr double kPlotBottom = kChartHeight - 22;

/// Maps values to the drawing, and has round ticks.
struct Axis {
  double least;
  double most;
  double tick;
  double start;  ///< Where `least` is drawn.
  double end;

  double place(double value) const { return start + ((value - least) / (most - least) * (end - start)); }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int64_t i = std::llround(least / tick); static_cast<double>(i) <= (most / tick) + 1e-6; ++i) {
      values.push_back(static_cast<double>(i) * tick);
    }
    return values;
  }
};

/// 1, 2 or 5 times a power of ten, such that `range` holds at most five.
double round_tick(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 5)));
  for (const double factor : {1, 2, 5}) {
    if (range / (power * factor) <= 5) return power * factor;
  }
  return power * 10;
}

Axis value_axis(const std::vector<Point>& points, bool from_zero) {
  const auto [lowest, highest] = std::ranges::minmax(points, {}, &Point::second);
  double least = from_zero ? std::min(lowest.second, 0.0) : lowest.second;
  double most = highest.second;
  if (most - least <= std::max(1e-4 * std::abs(most), 1e-30)) {  // A flat curve is shown against zero.
    least = std::min(least, 0.0);
    most = most > 1e-30 ? most : least < -1e-30 ? 0 : 1;
  }
  const double tick = round_tick(most - least);
  return {std::floor((least / tick) + 1e-6) * tick, std::ceil((most / tick) - 1e-6) * tick, tick, kPlotBottom,
          kPlotTop};
}

std::string tick_label(double value) {
  const double size = std::abs(value);
  if (size >= 1e6 && size < 1e9) return fmt::format("{:.5g}M", value / 1e6);
  if (size >= 1e4 && size < 1e6) return fmt::format("{:.5g}k", value / 1e3);
  return fmt::format("{:.6g}", value);
}

/// The means of runs of neighbours, where there are more points than the drawing could show.
std::vector<Point> thinned(const std::vector<Point>& points) {
  constexpr int64_t kMostPoints = 300;
  const int64_t run = divide_up(std::ssize(points), kMostPoints);
  std::vector<Point> means;
  for (int64_t first = 0; first < std::ssize(points); first += run) {
    const auto part = std::span(points).subspan(first, std::min(run, std::ssize(points) - first));
    Point& mean = means.emplace_back();
    for (const auto& [step, value] : part) {
      mean.first += step / static_cast<double>(part.size());
      mean.second += value / static_cast<double>(part.size());
    }
  }
  return means;
}

std::string draw_grid(const Axis& x, const Axis& y) {
  std::string svg;
  for (const double value : y.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/><text class="end" x="{}" y="{:.1f}">{}</text>)",
                       x.start, y.place(value), x.end, x.start - 6, y.place(value) + 3.5, tick_label(value));
  }
  for (const double step : x.ticks()) {
    svg += fmt::format(R"(<text class="middle" x="{:.1f}" y="{}">{}</text>)", x.place(step), y.start + 15,
                       tick_label(step));
  }
  return svg;
}

std::string draw_curve(const std::vector<Point>& points, std::string_view role, size_t most_dots, const Axis& x,
                       const Axis& y) {
  if (points.empty()) return "";
  std::string line;
  std::string dots;
  for (const auto& [step, value] : points) {
    line += fmt::format("{:.1f},{:.1f} ", x.place(step), y.place(value));
    if (points.size() > most_dots) continue;
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.6"><title>step {}: {}</title></circle>)", x.place(step),
                        y.place(value), grouped(std::llround(step)), measured(value));
  }
  return fmt::format(R"(<g class="{}"><polyline points="{}"/>{}</g>)", role, line, dots);
}

}  // namespace

std::string draw_chart(const Chart& chart, int64_t last_step, std::optional<int64_t> best_step) {
  const std::vector<Point> training = thinned(chart.training);
  const std::vector<Point> validation = thinned(chart.validation);
  std::vector<Point> all = training;
  all.insert(all.end(), validation.begin(), validation.end());
  if (all.empty()) return "";

  const double steps = std::max(static_cast<double>(last_step), 1.0);
  const Axis x = {0, steps, std::max(round_tick(steps), 1.0), kPlotLeft, kPlotRight};
  const Axis y = value_axis(all, chart.from_zero);
  std::string svg = draw_grid(x, y);
  if (best_step && !validation.empty()) {
    svg += fmt::format(R"(<path class="kept" d="M{:.1f} {}V{}"/>)", x.place(static_cast<double>(*best_step)), y.start,
                       y.end);
  }
  svg += draw_curve(training, "training", 3, x, y) + draw_curve(validation, "validation", 60, x, y);
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 {1} {2}" role="img" aria-label="{0}">{3}</svg></figure>)"
      "\n",
      escape_html(chart.title), kChartWidth, kChartHeight, svg);
}

}  // namespace lockstep
