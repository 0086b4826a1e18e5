#pragma once

#include <string>

#include "options/declarations.h"
#include "report/history.h"
#include "report/review.h"

namespace lockstep {

/// What the report says of a run beside its history.
struct RunSummary {
  const Command& command;
  const Settings& settings;
  int64_t step = 0;
  int64_t planned_steps = 0;
  int64_t best_step = 0;  ///< Of the model that is kept; 0 before any validation.
  const Review& review;   ///< Of that model.
};

/// `report.html`: one page that needs no other file, fetches nothing and runs no script.
std::string report_page(const RunSummary& run, const History& history);

}  // namespace lockstep
