#pragma once

#include <string>
#include <vector>

#include "base/statistics.h"

namespace lockstep {

/// One quantity over the steps of a run. Either curve may be empty.
struct Chart {
  std::string title;
  std::vector<Point> training;
  std::vector<Point> validation;
  bool from_zero = false;
};

/// A figure with an SVG drawing from step 0 to `last_step`, and a mark at any `best_step`. Empty if the
/// chart has no points. Its size is bounded, however many points there are.
std::string draw_chart(const Chart& chart, int64_t last_step, std::optional<int64_t> best_step);

}  // namespace lockstep
