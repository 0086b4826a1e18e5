#pragma once

#include "base/log.h"
#include "collective/group.h"
#include "optim/rules/schedule.h"
#include "train/task.h"

namespace lockstep {

/// What follows from the options and the data, before the first step.
struct Plan {
  int64_t steps_per_epoch;
  int64_t steps;
  Schedule schedule;
  Division division;
  std::optional<Criterion> criterion;  ///< Where there is validation.

  /// Settles the options that depend on the data. Throws an InputError for those that don't fit the task.
  static Plan make(const Problem& problem, Settings& settings, const Group& group);

  void describe(const Settings& settings, const Log& log) const;
};

}  // namespace lockstep
