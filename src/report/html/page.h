#pragma once

#include <string>

#include "data/label_checks.h"
#include "options/values.h"
#include "report/verdict.h"

namespace lockstep {

/// What the report says of a run beside its history.
struct RunSummary {
  const OptionValues& options;
  std::string title;
  int64_t workers = 1;
  int64_t step = 0;
  int64_t planned_steps = 0;
  const LabelCounts& training_counts;
  Criterion criterion;               ///< That picks the model to keep.
  std::optional<int64_t> best_step;  ///< Of the model that is kept; nothing before any validation.
  const Json& metrics;               ///< Of that model, as is the review.
  const Review& review;
};

/// On the model that is kept, and once the run has ended, on its length.
Verdict judge_run(const RunSummary& run, const History& history);

// Each of these is one page that needs no other file, fetches nothing and runs no script.

/// A run's `report.html`.
std::string report_page(const RunSummary& run, const History& history);

/// The page of `evaluate --report`, for `model` on `data`.
std::string evaluation_page(const std::string& model, const std::string& data, const OptionValues& options,
                            const Json& metrics, const Review& review);

}  // namespace lockstep
