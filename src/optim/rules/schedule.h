#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/log.h"
#include "optim/options.h"

namespace lockstep {

/// What the learning rate is multiplied by at each update.
class Schedule {
 public:
  /// Throws an InputError if the options make no schedule.
  Schedule(const ScheduleOptions& options, int64_t steps);

  /// `--warmup` or its default; knots have none.
  std::optional<double> warmup() const { return warmup_; }
  /// `update` counts from 0, so a run that warms up starts with a rate of 0.
  double factor(int64_t update) const;
  /// Prints the schedule for a peak rate, with a warning if the run ends before the warm-up does.
  void describe(double rate, const Log& log) const;

 private:
  struct Knot {
    int64_t update;
    double factor;
  };
  static std::vector<Knot> parse_knots(std::string text);

  std::vector<Knot> knots_;  ///< Ascending from update 0. The factor is constant after the last.
  bool cosine_ = false;      ///< The decay follows half a cosine.
  std::optional<double> warmup_;
  int64_t steps_;
};

}  // namespace lockstep
