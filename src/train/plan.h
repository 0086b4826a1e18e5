#pragma once

#include "base/log.h"
#include "collective/group.h"
#include "optim/rules/schedule.h"
#include "train/options.h"
#include "train/task.h"

namespace lockstep {

/// What follows from the options and the data, before the first step.
struct Plan {
  OptionValues options;  ///< Final: what `run.toml` records.
  int64_t steps_per_epoch;
  int64_t steps;
  Schedule schedule;
  Division division;
  std::optional<Criterion> criterion;  ///< Where there is validation.
  int64_t chunks;                      ///< In a usual batch.

  /// Throws an InputError for options that don't fit the task.
  static Plan make(const Problem& problem, const Group& group);

  void describe(const Log& log) const;
};

}  // namespace lockstep
