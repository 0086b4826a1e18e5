#pragma once

#include <string>

#include "options/values.h"
#include "report/history.h"
#include "report/review.h"

namespace lockstep {

/// What the report says of a run beside its history.
struct RunSummary {
  const OptionValues& options;
  std::string title;
  int64_t workers = 1;
  std::string best_metric;  ///< Empty without validation.
  int64_t step = 0;
  int64_t planned_steps = 0;
  std::optional<int64_t> best_step;  ///< Of the model that is kept; nothing before any validation.
  const Review& review;              ///< Of that model.
};

/// `report.html`: one page that needs no other file, fetches nothing and runs no script.
std::string report_page(const RunSummary& run, const History& history);

}  // namespace lockstep
